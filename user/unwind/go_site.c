/*
 * Finds the rule for an address in Go code. The special functions of Go's runtime are known by
 * name, since their numeric ids change between releases.
 */
#include "unwind/go_site.h"

#include "unwind/code.h"

static const struct special {
	const char *name;
	enum go_step step;
} specials[] = {
	{"runtime.systemstack", GO_STEP_SYSTEMSTACK}, {"runtime.mcall", GO_STEP_MCALL},
	{"runtime.morestack", GO_STEP_MCALL},	      {"runtime.asmcgocall", GO_STEP_ASMCGOCALL},
	{"runtime.cgocallback", GO_STEP_CGOCALLBACK}, {"gogo", GO_STEP_GOGO},
	{"runtime.schedule", GO_STEP_SCHEDULER},      {"runtime.execute", GO_STEP_SCHEDULER},
	{"runtime.coroswitch_m", GO_STEP_SCHEDULER},  {"runtime.recovery", GO_STEP_SCHEDULER},
};

bool go_site_is_special(const struct go_site *site, enum go_step *step)
{
	/* A wrapper between calling conventions has the name of the assembly that it calls. */
	for (const struct special *special = specials; special < specials + ARRAY_SIZE(specials);
	     special++) {
		*step = special->step;
		if (go_site_is(site, special->name) &&
		    (go_site_sets_sp(site) || special->step == GO_STEP_SCHEDULER))
			return true;
	}
	return false;
}

bool go_site_is_injected(const struct go_site *site)
{
	return go_site_is(site, "runtime.asyncPreempt") || go_site_is(site, "runtime.sigpanic") ||
	       go_site_is(site, "runtime.sigpanic0");
}

struct unwind_row go_bare_row(uint32_t frame_size)
{
	struct unwind_row row = code_bare_row(false);

	row.cfa.offset += frame_size;
	for (unsigned int number = 0; number < REGISTER_COUNT; number++) {
		if (preserved_slot(number) >= 0)
			row.columns[number].recovery = RECOVER_UNDEFINED;
	}
	return row;
}

struct unwind_rule *go_special_rule(enum go_step step, int32_t cfa_offset, int32_t return_at)
{
	return rule_copy(&(struct unwind_rule){.kind = RULE_GO,
					       .go_step = step,
					       .cfa_offset = cfa_offset,
					       .return_at = return_at});
}

bool go_find_rule(const struct go_table *table, uint64_t address, enum pc_kind kind,
		  struct unwind_site *found)
{
	struct go_site site = {.file = table->file, .kind = kind};
	const struct go_function *function = &site.function;

	if (!go_table_function(table, found->address, &site.function) ||
	    !go_table_name(table, function->name, site.name, sizeof(site.name)))
		return false;
	site.has_size = go_table_frame_size(table, function, found->address, &site.frame_size) &&
			site.frame_size < INT32_MAX - 8;
	if (!site.has_size && !go_site_is(&site, GO_SIZELESS_FUNCTION))
		return false;
	found->function_start = function->entry;
	site.offset = address - function->entry;
	if (function->flags & (GO_FLAG_SP_WRITE | GO_FLAG_ASSEMBLY)) {
		site.code_size = MIN(sizeof(site.code), function->end - function->entry);
		if (elf_file_read_address(table->file, function->entry, site.code, site.code_size))
			site.code_size = 0;
	}
	/* Go's own tracebacks stop at the signal handler too, but the kernel gave it a caller. */
	if ((function->flags & GO_FLAG_TOP_FRAME) && !go_site_is(&site, "runtime.sigtramp"))
		found->rule = rule_ending(BD_CUT_NONE);
	else if (kind == PC_RETURN && !code_follows_call(table->file, address))
		found->rule = rule_for_false_caller(false);
	else
		found->rule = go_rule_at(&site);
	return true;
}
