#include "symbol/dwarf/unit.h"

#include <dwarf.h>

#include "symbol/dwarf/lines.h"
#include "symbol/dwarf/scopes.h"

#define LENGTH_BYTES 12
#define HEADER_BYTES 48

void dwarf_file_init(struct dwarf_file *file, struct elf_file *elf, struct budget *budget)
{
	static const char *const names[ARRAY_SIZE(file->sections)] = {
		"info",	    "abbrev",	   "aranges", "line",	"str",
		"line_str", "str_offsets", "addr",    "ranges", "rnglists"};

	*file = (struct dwarf_file){.budget = budget};
	for (size_t i = 0; i < ARRAY_SIZE(file->sections); i++)
		debug_section_init(&file->sections[i], elf, names[i], budget);
}

void dwarf_file_deinit(struct dwarf_file *file)
{
	map_for_each(entry, &file->units) {
		struct dwarf_unit *unit = entry->value;

		scope_tree_destroy(unit->scopes);
		line_table_destroy(unit->lines);
		free(unit);
	}
	map_for_each(entry, &file->abbreviations)
		abbreviations_destroy(entry->value);
	map_deinit(&file->units);
	map_deinit(&file->abbreviations);
	vec_free(&file->unit_starts);
	for (size_t i = 0; i < ARRAY_SIZE(file->sections); i++)
		debug_section_deinit(&file->sections[i]);
}

/* The length that opens a unit or a table, which also tells the size of offsets. */
static uint64_t read_initial_length(struct cursor *in, struct dwarf_encoding *encoding)
{
	uint64_t length = cursor_u32(in);

	encoding->offset_size = length == UINT32_MAX ? 8 : 4;
	if (length == UINT32_MAX)
		length = cursor_u64(in);
	if (!length || length > UINT32_MAX - LENGTH_BYTES)
		cursor_fail(in);
	return in->failed ? 0 : length;
}

struct cursor view_table(struct debug_section *section, uint64_t offset,
			 struct dwarf_encoding *encoding)
{
	struct cursor in = debug_section_view(section, offset, LENGTH_BYTES);
	uint64_t length = read_initial_length(&in, encoding), header = in.at;

	if (in.failed || length > section->size - offset - header)
		return (struct cursor){.failed = true};
	in = debug_section_view(section, offset, header + length);
	cursor_seek(&in, header);
	return in;
}

bool dwarf_file_list_next(struct dwarf_file *file)
{
	struct cursor in = debug_section_view(&file->info, file->listed, LENGTH_BYTES);
	struct dwarf_encoding encoding;
	uint64_t length = read_initial_length(&in, &encoding);

	if (in.failed || !budget_step(file->budget) ||
	    !budget_push(file->budget, &file->unit_starts,
			 (typeof(*file->unit_starts.items)){file->listed}))
		return false;
	file->listed += in.at + length;
	return true;
}

static bool read_header(struct dwarf_unit *unit)
{
	struct cursor in = debug_section_view(&unit->file->info, unit->offset, HEADER_BYTES);
	struct dwarf_encoding *encoding = &unit->encoding;
	uint8_t type = DW_UT_compile;
	uint64_t abbreviations;

	unit->size = read_initial_length(&in, encoding);
	unit->size += in.at;
	encoding->version = cursor_u16(&in);
	if (encoding->version >= 5) {
		type = cursor_u8(&in);
		encoding->address_size = cursor_u8(&in);
	}
	abbreviations = cursor_uint(&in, encoding->offset_size);
	if (encoding->version < 5)
		encoding->address_size = cursor_u8(&in);
	if (type != DW_UT_compile && type != DW_UT_partial)
		cursor_u64(&in); /* the id of a split unit, or a type's signature */
	if (type == DW_UT_type)
		cursor_take(&in, encoding->offset_size);
	unit->header_size = in.at;
	if (in.failed || encoding->version < 2 || encoding->version > 5 ||
	    (encoding->address_size != 4 && encoding->address_size != 8) ||
	    unit->size > unit->file->info.size - unit->offset)
		return false;
	unit->abbreviations = abbreviations_at(unit->file, abbreviations);
	return unit->abbreviations;
}

struct dwarf_unit *unit_at(struct dwarf_file *file, uint64_t offset)
{
	struct dwarf_unit *unit = map_get(&file->units, offset);

	if (unit)
		return unit;
	unit = calloc(1, sizeof(*unit));
	if (!unit)
		return NULL;
	unit->file = file;
	unit->offset = offset;
	if (read_header(unit) && read_entry_at(unit, unit->header_size, &unit->root) &&
	    budget_take(file->budget, sizeof(*unit)) && !map_put(&file->units, offset, unit))
		return unit;
	free(unit);
	return NULL;
}

struct dwarf_unit *unit_around(struct dwarf_file *file, uint64_t offset)
{
	while (file->listed <= offset) {
		if (!dwarf_file_list_next(file))
			return NULL;
	}
	offset = vec_count_up_to(&file->unit_starts, offset, offset);
	return unit_at(file, file->unit_starts.items[offset - 1].offset);
}
