/* Rules for Go code. The runtime's special functions go by name: their ids change by release. */
#include "base/util.h"
#include "unwind/code.h"
#include "unwind/go.h"

#define NAME_BYTES 48
/* The assembly that is searched below is shorter than this. */
#define CODE_BYTES 512
#define MOVE_BYTES 3
#define SYSCALL "\x0f\x05"
/* The move of a system call's number. */
#define SYSCALL_SETUP_BYTES 7
/* What crosscall2 pushes, under its return address. */
#define SAVED_FOR_C_BYTES 48

struct go_site {
	struct go_function function;
	char name[NAME_BYTES];
	uint64_t offset; /* of the address, in the function */
	uint32_t frame_size;
	uint8_t code[CODE_BYTES]; /* only of a function that sets the stack pointer */
	size_t code_size;
};

static const struct special {
	const char *name;
	enum go_step step;
} specials[] = {
	{"runtime.systemstack", GO_STEP_SYSTEM_CALL}, {"runtime.mcall", GO_STEP_DEPARTURE},
	{"runtime.morestack", GO_STEP_DEPARTURE},     {"runtime.asmcgocall", GO_STEP_FOREIGN_CALL},
	{"runtime.cgocallback", GO_STEP_CALLBACK},    {"gogo", GO_STEP_RESUMPTION},
	{"runtime.schedule", GO_STEP_SCHEDULER},      {"runtime.execute", GO_STEP_SCHEDULER},
	{"runtime.coroswitch_m", GO_STEP_SCHEDULER},  {"runtime.recovery", GO_STEP_SCHEDULER},
};

static bool is_named(const struct go_site *site, const char *name)
{
	return strcmp(site->name, name) == 0;
}

/* The offset of some instructions, from `from` on; SIZE_MAX if they are not there. */
static size_t find_code(const struct go_site *site, size_t from, const char *bytes)
{
	const uint8_t *found = NULL;

	if (from < site->code_size)
		found = memmem(site->code + from, site->code_size - from, bytes, strlen(bytes));
	return found ? (size_t)(found - site->code) : SIZE_MAX;
}

/* Go code preserves no register. */
static struct unwind_row plain_row(uint32_t frame_size)
{
	struct unwind_row row = code_bare_row(false);

	row.cfa.offset += frame_size;
	for (unsigned int number = 0; number < REGISTER_COUNT; number++) {
		if (preserved_slot(number) >= 0)
			row.columns[number].recovery = RECOVER_UNDEFINED;
	}
	return row;
}

/* C calls Go through this, and the C code's own tables may need its registers. */
static struct unwind_row crosscall_row(const struct go_site *site)
{
	static const uint8_t order[PRESERVED_COUNT] = {RBP, R15, R14, R13, R12, RBX};
	struct unwind_row row = code_bare_row(false);

	row.cfa.offset += site->frame_size;
	for (int i = 0; site->frame_size > SAVED_FOR_C_BYTES && i < PRESERVED_COUNT; i++)
		row.columns[order[i]] =
			(struct column){.recovery = RECOVER_AT_OFFSET, .offset = -16 - 8 * i};
	return row;
}

static struct unwind_row clone_row(const struct go_site *site)
{
	/* The child begins with mov %rsi,%rsp. */
	struct unwind_row row = code_bare_row(site->offset >= find_code(site, 0, "\x48\x89\xf4"));

	row.cfa.offset += site->frame_size;
	if (site->offset > find_code(site, 0, SYSCALL))
		row.flags = RULE_FORKS;
	return row;
}

/*
 * Calls of the vDSO and of libc keep the stack pointer in a register meanwhile. The system call
 * that stands in for the vDSO comes after the function's return.
 */
static bool find_kept_sp(const struct go_site *site, struct unwind_row *row)
{
	static const struct {
		const char *save, *restore;
		uint8_t keeper;
	} ways[] = {{"\x49\x89\xe4", "\x4c\x89\xe4", R12}, {"\x48\x89\xe3", "\x48\x89\xdc", RBX}};

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		size_t save = find_code(site, 0, ways[i].save);
		size_t restore = find_code(site, save, ways[i].restore);

		if (restore == SIZE_MAX)
			continue;
		if (site->offset >= save + MOVE_BYTES &&
		    (site->offset <= restore ||
		     site->offset + SYSCALL_SETUP_BYTES >= find_code(site, restore, SYSCALL)))
			row->cfa.base = ways[i].keeper;
		return true;
	}
	return false;
}

static struct unwind_rule *special_rule(const struct go_site *site, enum go_step step)
{
	struct unwind_rule *rule = malloc(sizeof(*rule));
	/* Older releases leave room for Windows' arguments: sub $64,%rsp. */
	bool has_gap = find_code(site, 0, "\x48\x83\xec\x40") != SIZE_MAX;

	if (rule)
		*rule = (struct unwind_rule){.kind = RULE_GO,
					     .go_gap = has_gap ? 40 : 0,
					     .go_step = step,
					     .cfa_offset = (int32_t)site->frame_size + 8};
	return rule;
}

static struct unwind_rule *rule_at(const struct go_site *site)
{
	bool sets_sp = site->function.flags & GO_FLAG_SP_WRITE;
	struct unwind_row row = plain_row(site->frame_size);

	/* A wrapper between calling conventions has the name of the assembly that it calls. */
	for (const struct special *special = specials; special < specials + ARRAY_SIZE(specials);
	     special++) {
		if (is_named(site, special->name) &&
		    (sets_sp || special->step == GO_STEP_SCHEDULER))
			return special_rule(site, special->step);
	}
	if (is_named(site, "crosscall2"))
		row = crosscall_row(site);
	else if (sets_sp && is_named(site, "runtime.clone"))
		row = clone_row(site);
	else if (sets_sp && site->offset && !find_kept_sp(site, &row))
		return rule_ending(BD_CUT_NO_UNWIND_INFO);
	/* A signal handler has made it look as if the interrupted instruction had called these. */
	if (is_named(site, "runtime.asyncPreempt") || is_named(site, "runtime.sigpanic") ||
	    is_named(site, "runtime.sigpanic0"))
		row.flags = RULE_SIGNAL;
	return rule_from_row(&row);
}

/* It holds its return address in r12, out of the child's way; the table says -8 for that. */
static struct unwind_rule *vfork_rule(void)
{
	struct unwind_row row = plain_row(0);

	row.cfa.offset = 0;
	row.columns[REGISTER_PC] = (struct column){.recovery = RECOVER_REGISTER, .base = R12};
	return rule_from_row(&row);
}

bool go_find_rule(const struct go_table *table, uint64_t address, enum pc_kind kind,
		  struct unwind_site *found)
{
	struct go_site site = {0};
	const struct go_function *function = &site.function;
	bool has_size;

	if (!go_table_function(table, found->address, &site.function) ||
	    !go_table_name(table, function->name, site.name, sizeof(site.name)))
		return false;
	has_size = go_table_frame_size(table, function, found->address, &site.frame_size) &&
		   site.frame_size < INT32_MAX - 8;
	if (!has_size && !is_named(&site, "syscall.rawVforkSyscall"))
		return false;
	found->function_start = function->entry;
	site.offset = address - function->entry;
	if (function->flags & GO_FLAG_SP_WRITE) {
		site.code_size = MIN(sizeof(site.code), function->end - function->entry);
		if (elf_file_read_address(table->file, function->entry, site.code, site.code_size))
			site.code_size = 0;
	}
	/* Go's own tracebacks also stop at the signal handler, but the kernel has given it a
	 * caller. */
	if ((function->flags & GO_FLAG_TOP_FRAME) && !is_named(&site, "runtime.sigtramp"))
		found->rule = rule_ending(BD_CUT_NONE);
	else if (kind == PC_RETURN && !code_follows_call(table->file, address))
		found->rule = rule_for_false_caller();
	else
		found->rule = has_size ? rule_at(&site) : vfork_rule();
	return true;
}
