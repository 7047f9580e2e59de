/* Finds a function's name, following DW_AT_abstract_origin and DW_AT_specification. */
#include <dwarf.h>

#include "base/text.h"
#include "symbol/demangle/demangle.h"
#include "symbol/dwarf/scopes.h"

#define REFERENCES_MAX 8
#define SCOPES_MAX 16

/* What an entry, and those that it refers to, say of its name. */
struct entry_names {
	const char *name, *mangled;
	uint32_t tag;
	/* The last of them: the declaration, which stands in the scope that the name belongs to. */
	struct dwarf_unit *unit;
	uint64_t offset;
};

static bool follow(struct dwarf_unit *unit, uint64_t offset, struct entry_names *naming)
{
	struct dwarf_entry entry;

	*naming = (struct entry_names){0};
	for (int hops = 0; hops < REFERENCES_MAX; hops++) {
		const char *linkage;

		if (!unit || !read_entry_at(unit, offset, &entry))
			return false;
		naming->tag = entry.tag;
		naming->unit = unit;
		naming->offset = offset;
		/* In C a linkage name is an internal alias, such as __GI_malloc. */
		linkage = value_string(unit, &entry.fields[FIELD_LINKAGE_NAME]);
		if (linkage &&
		    (text_starts_with(linkage, "_Z") || text_starts_with(linkage, "_R"))) {
			naming->mangled = linkage;
			return true;
		}
		if (!naming->name)
			naming->name = value_string(unit, &entry.fields[FIELD_NAME]);
		if (!entry.fields[FIELD_ORIGIN].form)
			return true;
		unit = value_reference(unit, &entry.fields[FIELD_ORIGIN], &offset);
	}
	return false;
}

static void print_part(const struct entry_names *part, const struct entry_names *inner,
		       struct writer *out)
{
	if (part->mangled)
		demangle(out, part->mangled);
	else if (part->name)
		shorten_source_name(out, part->name);
	else if (part->tag == DW_TAG_namespace)
		writer_text(out, "(anonymous namespace)");
	else if (inner->name && text_starts_with(inner->name, "operator()"))
		writer_text(out, "{lambda}");
	else
		writer_text(out, "{unnamed type}");
}

/* GCC gives no mangled name to a lambda, or to anything else that is private to its unit. */
static void print_with_scopes(const struct entry_names *function, struct writer *out)
{
	struct entry_names parts[SCOPES_MAX] = {*function};
	size_t count = 1;

	for (; count < SCOPES_MAX && !parts[count - 1].mangled; count++) {
		struct dwarf_unit *unit = parts[count - 1].unit;
		const struct dwarf_scope *scope =
			unit_load_scopes(unit) ? unit_scope_around(unit, parts[count - 1].offset)
					       : NULL;

		if (!scope || !follow(unit, scope->entry, &parts[count]))
			break;
	}
	while (--count) {
		print_part(&parts[count], &parts[count - 1], out);
		writer_text(out, "::");
	}
	shorten_source_name(out, function->name);
}

bool entry_name(struct dwarf_unit *unit, uint64_t offset, struct writer *out,
		enum name_style *style)
{
	struct entry_names naming;

	if (!follow(unit, offset, &naming) || naming.tag != DW_TAG_subprogram)
		return false;
	*style = naming.mangled ? NAME_LINKER : NAME_FINAL;
	if (naming.mangled)
		writer_bytes(out, naming.mangled, strnlen(naming.mangled, MANGLED_MAX));
	else if (naming.name && naming.name[0])
		print_with_scopes(&naming, out);
	else
		return false;
	return true;
}

const char *entry_own_name(struct dwarf_unit *unit, uint64_t offset)
{
	struct entry_names naming;

	return follow(unit, offset, &naming) ? naming.mangled ?: naming.name : NULL;
}
