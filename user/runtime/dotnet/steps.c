#include "runtime/dotnet/steps.h"

#include "runtime/frame_pointer.h"
#include "unwind/code.h"
#include "unwind/frame.h"
#include "unwind/generated.h"

#define WORD sizeof(uint64_t)
/* The most words that a stub pushes before it jumps. */
#define STUB_WORDS_MAX 3
#define UNKNOWN_FRAME_BYTES_MAX (16 * KIB)

int departure_init(struct departure *departure, const struct runtime_step *step,
		   const struct managed_code *code)
{
	const struct unwind_walk *walk = step->walk;
	struct unwind_row row;

	*departure = (struct departure){.way = code && code->is_stub ? FROM_STUB : FROM_UNKNOWN};
	if (!code || code->is_stub)
		return 0;

	const struct managed_function *function = &code->function;
	enum row_result result = unwind_info_row(function, walk->pc, walk->pc_kind,
						 &step->sample->sample.stack.code, &row);

	departure->way = result == ROW_UNLESS_LEAVING ? BY_RULE_UNLESS_LEAVING : BY_RULE;
	departure->rule = result ? rule_from_row(&row) : rule_ending(BD_CUT_BAD_UNWIND_INFO);
	if (function->start != function->method_start) {
		departure->method_start = function->method_start;
		departure->method_end = function->method_end;
	}
	return departure->rule ? 0 : -ENOMEM;
}

/* Frames often hold the address of a stub or of a method's start, to which nothing returns. */
static bool may_be_return_address(const struct blocks *blocks, const struct runtime_step *step,
				  uint64_t word)
{
	if (!step_mapping_at(step, word))
		return false;

	const struct code_block *block = blocks_at(blocks, word);

	return !block || (block->function_count && word != block->start);
}

/* The first word from `from` on that could be a return address, or else `to`. */
static uint64_t find_return_address(const struct blocks *blocks, const struct runtime_step *step,
				    uint64_t from, uint64_t to)
{
	while (from < to && !may_be_return_address(blocks, step, step_word_at(step, from)))
		from += WORD;
	return MIN(from, to);
}

static uint64_t frame_pointer(const struct runtime_step *step)
{
	struct unwind_walk walk = *step->walk;
	uint64_t fp;

	return frame_register(&walk, &step->sample->sample.stack, REGISTER_FP, &fp) ? fp : 0;
}

/* In an epilogue, only the saved registers lie between the stack pointer and the return address. */
static bool may_be_leaving(const struct blocks *blocks, const struct runtime_step *step,
			   const struct unwind_rule *rule)
{
	uint64_t sp = step->walk->sp, fp = frame_pointer(step), cfa = sp + rule->cfa_offset;
	uint64_t end = sp + (1 + __builtin_popcountll(rule->saved)) * WORD;

	if (rule->kind != RULE_COMMON ||
	    (!rule->from_fp && (cfa == sp + WORD ||
				(rule->saved_at[FP_SLOT] && fp == cfa + rule->saved_at[FP_SLOT]))))
		return false;
	if (!rule->from_fp)
		end = MIN(end, cfa - WORD);
	return find_return_address(blocks, step, sp, end) < end;
}

static int take_rule(struct runtime_step *step, const struct unwind_rule *rule)
{
	step->moved = unwind_step(step->walk, rule, &step->sample->sample.stack);
	return STEP_DONE;
}

/* A stub keeps no frame and calls nothing. On x86-64 it may have pushed a few words. */
static int leave_stub(const struct blocks *blocks, struct runtime_step *step)
{
	uint64_t sp = step->walk->sp, end = sp + (STUB_WORDS_MAX + 1) * WORD;
	uint64_t at = FRAME_RECORD_FLOATS ? sp : find_return_address(blocks, step, sp, end);
	struct unwind_row row = code_bare_row(false);

	if (step->walk->pc_kind != PC_INTERRUPTED || at == end)
		return step_cut(step, BD_CUT_NO_UNWIND_INFO);
	row.cfa.offset += (int64_t)(at - sp);
	/* On arm64 some push too, so the caller's stack pointer follows from its frame pointer. */
	row.flags = RULE_INFERRED | RULE_GENERATED;

	AUTO_FREE struct unwind_rule *rule = rule_from_row(&row);

	return rule ? take_rule(step, rule) : -ENOMEM;
}

/*
 * On x86-64, small methods make calls and set no frame pointer. So that pointer is followed only if
 * nothing below it could be the return address of such a method.
 */
static int leave_unknown(const struct blocks *blocks, struct runtime_step *step)
{
	const struct unwind_walk *walk = step->walk;
	uint64_t fp = frame_pointer(step);
	struct unwind_row row;
	bool has_no_frame = walk->pc_kind == PC_INTERRUPTED &&
			    generated_frame_state(&step->sample->sample.stack.code, walk->pc,
						  &row) == FRAME_ABSENT;

	if (!FRAME_RECORD_FLOATS && !has_no_frame &&
	    (fp - walk->sp > UNKNOWN_FRAME_BYTES_MAX ||
	     find_return_address(blocks, step, walk->sp, fp) < fp))
		return step_cut(step, BD_CUT_NO_UNWIND_INFO);
	return step_by_frame_pointer(step, FRAME_POINTERS_KEPT);
}

static bool leads_to_known_code(const struct blocks *blocks, const struct runtime_step *step,
				uint64_t word)
{
	return may_be_return_address(blocks, step, word) &&
	       (blocks_at(blocks, word) || step_mapping_at(step, word)->binary);
}

/* Whether the rule finds the frame's first return address, or agrees with the frame pointer. */
static bool is_borne_out(const struct blocks *blocks, const struct runtime_step *step,
			 const struct unwind_rule *rule)
{
	uint64_t sp = step->walk->sp, at = sp + rule->cfa_offset - WORD;

	if (FRAME_RECORD_FLOATS || rule->kind != RULE_COMMON || rule->from_fp ||
	    at - sp > UNKNOWN_FRAME_BYTES_MAX)
		return false;
	if (rule->saved_at[FP_SLOT] && frame_pointer(step) == at - WORD)
		sp = at;
	for (; sp < at; sp += WORD) {
		if (leads_to_known_code(blocks, step, step_word_at(step, sp)))
			return false;
	}
	return may_be_return_address(blocks, step, step_word_at(step, at));
}

int departure_take(const struct departure *departure, const struct blocks *blocks,
		   struct runtime_step *step)
{
	if (departure->way == FROM_STUB)
		return leave_stub(blocks, step);
	if (departure->way == FROM_UNKNOWN ||
	    (departure->is_doubted && !is_borne_out(blocks, step, departure->rule)))
		return leave_unknown(blocks, step);
	if (departure->way == BY_RULE_UNLESS_LEAVING &&
	    may_be_leaving(blocks, step, departure->rule))
		return step_cut(step, BD_CUT_NO_UNWIND_INFO);
	return take_rule(step, departure->rule);
}
