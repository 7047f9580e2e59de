/*
 * Rules for Go code on arm64. A function with a frame keeps its return address in the frame's
 * lowest word; one without has it in the link register.
 */
#include "unwind/arm64/instructions.h"
#include "unwind/code.h"
#include "unwind/go_site.h"

#define NOWHERE UINT64_MAX
/* A signal handler takes this much to keep the link register, when it injects a call. */
#define INJECTED_BYTES 16
/* Holds the return address of a function that is calling morestack. */
#define REGISTER_GROWING_LINK 3
/* Holds the stack pointer during a call of the vDSO. */
#define REGISTER_KEPT_SP 20
#define REGISTER_RESUMED_PC 27

#define KEEP_SP 0x910003f4	  /* mov x20,sp */
#define RESTORE_SP 0x9100029f	  /* mov sp,x20 */
#define SAVE_GOROUTINE 0xf900239e /* str x30,[x28,#64]: g.sched.pc */
#define POP_FRAME 0xf84107fe	  /* ldr x30,[sp],#16 */
#define POP_FRAME_REACH 3
#define PUSH_LINK 0xf8000ffe /* str x30,[sp,#offset]! */
#define PUSH_LINK_MASK 0xffe00fff
#define LEAF_BYTES_MAX (64 * KIB)

static uint32_t word_at(const struct go_site *site, uint64_t offset)
{
	uint32_t word = 0;

	if (offset < site->code_size && site->code_size - offset >= sizeof(word))
		memcpy(&word, site->code + offset, sizeof(word));
	return word;
}

/* The offset of the first instruction, from `from` on, whose bits under `mask` are `word`. */
static uint64_t find_code(const struct go_site *site, uint64_t from, uint32_t word, uint32_t mask)
{
	for (; from < site->code_size; from += INSTRUCTION_BYTES) {
		if ((word_at(site, from) & mask) == word)
			return from;
	}
	return NOWHERE;
}

static uint64_t find_word(const struct go_site *site, uint64_t from, uint32_t word)
{
	return find_code(site, from, word, UINT32_MAX);
}

static uint64_t find_call(const struct go_site *site, uint64_t from)
{
	return find_code(site, from, 0x94000000, 0xfc000000);
}

static struct unwind_column in_register(unsigned int number)
{
	return (struct unwind_column){.recovery = RECOVER_REGISTER, .base = number};
}

static struct unwind_row plain_row(uint32_t frame_size)
{
	struct unwind_row row = go_bare_row(frame_size);

	if (frame_size)
		row.columns[REGISTER_LINK] = (struct unwind_column){.recovery = RECOVER_AT_OFFSET,
								    .offset = -(int64_t)frame_size};
	return row;
}

static bool makes_no_call(const struct go_site *site)
{
	const struct go_function *function = &site->function;

	if (function->end - function->entry > LEAF_BYTES_MAX)
		return false;
	for (uint64_t at = function->entry; at < function->end; at += INSTRUCTION_BYTES) {
		if (instruction_at(site->file, at).flow == FLOW_CALL)
			return false;
	}
	return true;
}

/* Assembly may move sp on after its prologue, and a leaf may overwrite the word that it saved. */
static struct unwind_row own_row(const struct go_site *site)
{
	struct unwind_row row = plain_row(site->frame_size);
	uint64_t push = find_code(site, 0, PUSH_LINK, PUSH_LINK_MASK);
	int64_t saved_at = signed_field(word_at(site, push), 12, 9);

	if (!site->frame_size || !(site->function.flags & GO_FLAG_ASSEMBLY))
		return row;
	if (site->kind == PC_INTERRUPTED && makes_no_call(site))
		row.columns[REGISTER_LINK] = (struct unwind_column){.recovery = RECOVER_DEFAULT};
	else if (push < site->offset && saved_at < 0 && -saved_at < site->frame_size)
		row.columns[REGISTER_LINK].offset = saved_at;
	return row;
}

/* The same row, for a caller whose own link register is at `link`. */
static struct unwind_row with_callers_link(struct unwind_row row, struct unwind_column link)
{
	const struct unwind_column *return_address = &row.columns[REGISTER_LINK];

	row.columns[REGISTER_PC] = return_address->recovery == RECOVER_DEFAULT
					   ? in_register(REGISTER_LINK)
					   : *return_address;
	row.columns[REGISTER_LINK] = link;
	row.return_column = REGISTER_PC;
	return row;
}

static struct unwind_row growth_row(void)
{
	return with_callers_link(plain_row(0), in_register(REGISTER_GROWING_LINK));
}

static struct unwind_row injected_row(const struct go_site *site)
{
	struct unwind_row row = with_callers_link(
		plain_row(site->frame_size), (struct unwind_column){.recovery = RECOVER_AT_OFFSET});

	row.columns[REGISTER_SP] =
		(struct unwind_column){.recovery = RECOVER_OFFSET, .offset = INJECTED_BYTES};
	row.flags = RULE_SIGNAL;
	return row;
}

/* The last instruction of asyncPreempt, for which the table's size is negative. */
static struct unwind_row resuming_row(void)
{
	struct unwind_row row = with_callers_link(plain_row(0), in_register(REGISTER_LINK));

	row.columns[REGISTER_PC] = in_register(REGISTER_RESUMED_PC);
	row.flags = RULE_SIGNAL;
	return row;
}

static struct unwind_row clone_row(const struct go_site *site)
{
	uint64_t call = find_word(site, 0, SVC);
	struct unwind_row row = code_bare_row(site->offset > find_word(site, call, RET));

	if (site->offset > call)
		row.flags = RULE_FORKS;
	return row;
}

static bool find_kept_sp(const struct go_site *site, struct unwind_row *row)
{
	uint64_t keep = find_word(site, 0, KEEP_SP), restore = find_word(site, keep, RESTORE_SP);

	if (site->offset > keep && site->offset <= restore)
		row->cfa.base = REGISTER_KEPT_SP;
	return restore != NOWHERE;
}

/* systemstack takes its frame down by hand before a jump, which the table may not know. */
static bool has_popped_frame(const struct go_site *site)
{
	uint64_t jump = find_code(site, site->offset, 0xd61f0000, 0xfffffc1f);

	for (uint64_t back = 1; back <= POP_FRAME_REACH; back++) {
		uint64_t at = site->offset - back * INSTRUCTION_BYTES;

		if (word_at(site, at) == POP_FRAME)
			return jump - at <= POP_FRAME_REACH * INSTRUCTION_BYTES;
	}
	return false;
}

/* mcall, morestack and gogo have no frame, and lose their return address at their first call. */
static struct unwind_rule *special_rule(const struct go_site *site, enum go_step step)
{
	struct unwind_row row = plain_row(0);

	if (step == GO_STEP_MCALL || step == GO_STEP_GOGO) {
		uint64_t saved = step == GO_STEP_MCALL ? find_word(site, 0, SAVE_GOROUTINE) : 0;

		if (saved == NOWHERE || site->offset > find_call(site, saved))
			return go_special_rule(step, 0, 0);
		if (go_site_is(site, "runtime.morestack"))
			row = growth_row();
	} else if (site->frame_size && !has_popped_frame(site)) {
		return go_special_rule(step, site->frame_size, -(int32_t)site->frame_size);
	}
	return rule_from_row(&row);
}

struct unwind_rule *go_rule_at(const struct go_site *site)
{
	struct unwind_row row = own_row(site);
	uint64_t address = site->function.entry + site->offset;
	enum go_step step;

	if (!site->has_size)
		row = resuming_row();
	else if (go_site_is_special(site, &step))
		return special_rule(site, step);
	else if (go_site_is_injected(site))
		row = injected_row(site);
	else if (go_site_is(site, "runtime.morestack_noctxt"))
		row = growth_row();
	else if (go_site_is(site, "runtime.clone") && find_word(site, 0, SVC) != NOWHERE)
		row = clone_row(site);
	/* C calls Go through crosscall2, which lays its frame out as C does. */
	else if (go_site_is(site, "crosscall2")
			 ? !code_infer_row(site->file, address, site->kind, &row)
			 : go_site_sets_sp(site) && site->offset && !find_kept_sp(site, &row))
		return rule_ending(BD_CUT_NO_UNWIND_INFO);
	return rule_from_row(&row);
}
