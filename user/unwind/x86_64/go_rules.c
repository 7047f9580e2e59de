/* Rules for Go code on x86-64. */
#include "unwind/code.h"
#include "unwind/go_site.h"

#define MOVE_BYTES 3
#define SYSCALL "\x0f\x05"
/* The move of a system call's number. */
#define SYSCALL_SETUP_BYTES 7
/* What crosscall2 pushes, under its return address. */
#define SAVED_FOR_C_BYTES 48

/* The offset of some instructions, from `from` on; SIZE_MAX if they are not there. */
static size_t find_code(const struct go_site *site, size_t from, const char *bytes)
{
	const uint8_t *found = NULL;

	if (from < site->code_size)
		found = memmem(site->code + from, site->code_size - from, bytes, strlen(bytes));
	return found ? (size_t)(found - site->code) : SIZE_MAX;
}

/* C calls Go through this, and the C code's own tables may need its registers. */
static struct unwind_row crosscall_row(const struct go_site *site)
{
	static const uint8_t order[PRESERVED_COUNT] = {RBP, R15, R14, R13, R12, RBX};
	struct unwind_row row = code_bare_row(false);

	row.cfa.offset += site->frame_size;
	for (int i = 0; site->frame_size > SAVED_FOR_C_BYTES && i < PRESERVED_COUNT; i++)
		row.columns[order[i]] = (struct unwind_column){.recovery = RECOVER_AT_OFFSET,
							       .offset = -16 - 8 * i};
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
		uint8_t holder;
	} ways[] = {{"\x49\x89\xe4", "\x4c\x89\xe4", R12}, {"\x48\x89\xe3", "\x48\x89\xdc", RBX}};

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		size_t save = find_code(site, 0, ways[i].save);
		size_t restore = find_code(site, save, ways[i].restore);

		if (restore == SIZE_MAX)
			continue;
		if (site->offset >= save + MOVE_BYTES &&
		    (site->offset <= restore ||
		     site->offset + SYSCALL_SETUP_BYTES >= find_code(site, restore, SYSCALL)))
			row->cfa.base = ways[i].holder;
		return true;
	}
	return false;
}

static struct unwind_rule *special_rule(const struct go_site *site, enum go_step step)
{
	struct unwind_rule *rule = go_special_rule(step, (int32_t)site->frame_size + 8, -8);

	/* Older releases leave room for Windows' arguments: sub $64,%rsp. */
	if (rule && find_code(site, 0, "\x48\x83\xec\x40") != SIZE_MAX)
		rule->go_gap = 40;
	return rule;
}

/* It holds its return address in r12, out of the child's way; the table says -8 for that. */
static struct unwind_rule *vfork_rule(void)
{
	struct unwind_row row = go_bare_row(0);

	row.cfa.offset = 0;
	row.columns[REGISTER_PC] =
		(struct unwind_column){.recovery = RECOVER_REGISTER, .base = R12};
	return rule_from_row(&row);
}

struct unwind_rule *go_rule_at(const struct go_site *site)
{
	struct unwind_row row = go_bare_row(site->frame_size);
	enum go_step step;

	if (!site->has_size)
		return vfork_rule();
	if (go_site_is_special(site, &step))
		return special_rule(site, step);
	if (go_site_is(site, "crosscall2"))
		row = crosscall_row(site);
	else if (go_site_sets_sp(site) && go_site_is(site, "runtime.clone"))
		row = clone_row(site);
	else if (go_site_sets_sp(site) && site->offset && !find_kept_sp(site, &row))
		return rule_ending(BD_CUT_NO_UNWIND_INFO);
	if (go_site_is_injected(site))
		row.flags = RULE_SIGNAL;
	return rule_from_row(&row);
}
