#include "collector/stacks/generated_steps.h"

#include "unwind/frame.h"
#include "unwind/generated.h"

#define WORD sizeof(uint64_t)
/* A frame pointer any further above the stack pointer is taken to be some other value. */
#define FRAME_BYTES_MAX (256 * KIB)
#define USUAL_FRAME_BYTES_MAX (4 * KIB)

static const struct mapping *code_at(const struct generated_step *step, uint64_t address)
{
	bool lost;

	return space_view_find(step->view, code_address(address) - 1, &lost);
}

/* 0 if it was not copied. */
static uint64_t word_at(const struct generated_step *step, uint64_t address)
{
	const struct stack_copy *stack = &step->sample->sample.stack;
	struct unwind_walk scratch = {.segment = step->walk->segment};
	uint64_t word;

	return frame_word(&scratch, stack, address, &word) ? word : 0;
}

static int cut(struct generated_step *step, enum bd_cut cause)
{
	step->walk->doubtful = false;
	step->moved = walk_end(step->walk, cause);
	return 0;
}

/* A runtime that keeps frame pointers still has a few stubs without them, which no flag changes. */
static enum bd_cut cause_for(const struct jit_traits *traits)
{
	return traits->keeps_frame_pointers ? BD_CUT_NO_UNWIND_INFO : BD_CUT_GENERATED;
}

/* Ends the walk at a return address that the runtime made up, and that is no caller. */
static int end_before(struct generated_step *step, enum bd_cut cause)
{
	cut(step, cause);
	step->walk->doubtful = true;
	return 0;
}

/* The first frame record of an Erlang process ends the chain with zero. */
static bool starts_erlang_process(const struct generated_step *step)
{
	const struct unwind_walk *walk = step->walk;
	uint64_t record = walk->sp - 2 * WORD;

	/* Only a step out of other generated code is still in doubt here. */
	return walk->doubtful && walk->saved_at[FP_SLOT] == record && !word_at(step, record);
}

/* The rule of a return address in a file; NULL for any other word. */
static int native_rule_at(const struct generated_step *step, uint64_t address,
			  const struct unwind_rule **rule)
{
	const struct mapping *mapping = code_at(step, address);
	struct module_place place = {0};
	int status = mapping && mapping->binary
			     ? module_find(step->modules, step->sample, mapping,
					   code_address(address), PC_RETURN, step->waiter, &place)
			     : 0;

	*rule = place.rule == unwind_rule_frame_pointer() ? NULL : place.rule;
	return status;
}

/* HotSpot's compiled code saves the frame pointer under its return address, and sets no new one. */
static bool hides_frame_record(const struct generated_step *step, uint64_t fp)
{
	for (uint64_t at = step->walk->sp; at + WORD < fp; at += WORD) {
		if (word_at(step, at) == fp && code_at(step, word_at(step, at + WORD)))
			return true;
	}
	return false;
}

/*
 * For the outermost of a run of generated frames, in a runtime that promises nothing. A native
 * caller that lies within the supposed frame shows by its return address, after a call through a
 * pointer. Returns whether there is one, MUST_WAIT or -ENOMEM.
 */
static int hides_native_caller(const struct generated_step *step, uint64_t fp)
{
	for (uint64_t at = step->walk->sp; at < fp; at += WORD) {
		const struct unwind_rule *rule;
		int status = native_rule_at(step, word_at(step, at), &rule);

		if (status)
			return status;
		if (rule && (rule->flags & RULE_CALLS_POINTER))
			return true;
	}
	return false;
}

/* Returns whether frames may lie between this one and `caller`, MUST_WAIT or -ENOMEM. */
static int may_skip_frames(const struct generated_step *step, const struct jit_traits *traits,
			   const struct unwind_walk *caller)
{
	uint64_t fp = caller->sp - 2 * WORD;
	const struct unwind_rule *rule;
	int status;

	if (traits->keeps_frame_pointers)
		return false;
	if (fp - step->walk->sp > FRAME_BYTES_MAX)
		return true;
	if (traits->runtime == JIT_JVM)
		return hides_frame_record(step, fp);
	status = native_rule_at(step, caller->pc, &rule);
	/* V8 keeps frame pointers, whatever program it is built into. */
	if (status || !rule || (rule->flags & RULE_GENERATED))
		return status;
	return hides_frame_record(step, fp) ? true : hides_native_caller(step, fp);
}

static bool is_near_end(const struct stack_copy *stack, uint64_t sp)
{
	const struct stack_segment *last = stack->count ? &stack->segments[stack->count - 1] : NULL;

	return last && sp + USUAL_FRAME_BYTES_MAX >= last->address + last->size;
}

static int follow_frame_pointer(struct generated_step *step, const struct jit_traits *traits)
{
	const struct stack_copy *stack = &step->sample->sample.stack;
	struct unwind_walk caller = *step->walk;
	int skips;

	if (!unwind_step(&caller, unwind_rule_frame_pointer(), stack)) {
		/* A larger copy helps only if the walk has come near the end of this one. */
		bool is_beyond_copy =
			caller.cut == BD_CUT_STACK_LIMIT &&
			(traits->keeps_frame_pointers || is_near_end(stack, caller.sp));

		return cut(step, is_beyond_copy ? BD_CUT_STACK_LIMIT : cause_for(traits));
	}
	if (!code_at(step, caller.pc) && step->view->complete)
		return cut(step, cause_for(traits));
	skips = may_skip_frames(step, traits, &caller);
	if (skips)
		return skips < 0 ? skips : cut(step, cause_for(traits));
	*step->walk = caller;
	step->moved = true;
	return 0;
}

/* For the frame that was interrupted, which alone can be in a prologue, an epilogue or a stub. */
static int leave_interrupted(struct generated_step *step, const struct jit_traits *traits)
{
	const struct stack_copy *stack = &step->sample->sample.stack;
	struct unwind_walk *walk = step->walk, caller = *walk;
	bool has_code = walk->pc - stack->code.address < stack->code.size;
	struct unwind_row row;
	enum frame_state state = generated_frame_state(&stack->code, walk->pc, &row);

	if (state == FRAME_LOST)
		return cut(step, cause_for(traits));
	/* A return address on top of the stack may be stale, but is all that there is to go by. */
	if (state == FRAME_NOT_SEEN && !FRAME_RECORD_FLOATS &&
	    (!has_code || !(traits->keeps_frame_pointers || traits->runtime == JIT_JVM)) &&
	    (code_at(step, word_at(step, walk->sp)) ||
	     (word_at(step, walk->sp) == walk->registers.value[REGISTER_FP] &&
	      code_at(step, word_at(step, walk->sp + WORD)))))
		return cut(step, cause_for(traits));
	if (state < FRAME_ABSENT)
		return follow_frame_pointer(step, traits);

	AUTO_FREE struct unwind_rule *rule = rule_from_row(&row);

	if (!rule)
		return -ENOMEM;
	if (!unwind_step(&caller, rule, stack) || !code_at(step, caller.pc))
		return state == FRAME_ABSENT ? cut(step, cause_for(traits))
					     : follow_frame_pointer(step, traits);
	if (state == FRAME_PERHAPS_ABSENT)
		return cut(step, cause_for(traits));
	*walk = caller;
	step->moved = true;
	return 0;
}

/*
 * Erlang calls native code on the scheduler's stack. The process's frames then stay on the heap,
 * whatever the flags.
 */
static int leave_erlang_call(struct generated_step *step, const struct jit_traits *traits)
{
	bool calls_native = !step->walk->doubtful;

	if (starts_erlang_process(step))
		return end_before(step, BD_CUT_NONE);

	int status = follow_frame_pointer(step, traits);

	return !status && !step->moved && calls_native ? cut(step, BD_CUT_CONTINUATION) : status;
}

int generated_step_take(struct generated_step *step)
{
	struct jit_traits traits;
	int status = jit_traits(step->modules->jit, step->sample, step->view, step->walk->pc_kind,
				step->waiter, &traits);

	if (status)
		return status;
	if (step->walk->pc_kind == PC_INTERRUPTED)
		return leave_interrupted(step, &traits);
	/* Without a look at a JVM's code, any return address may be a barrier. */
	if (traits.runtime == JIT_JVM && !traits.barriers->are_known)
		return cut(step, BD_CUT_UNREADABLE);
	if (jvm_is_barrier(traits.barriers, step->walk->pc))
		return end_before(step, BD_CUT_CONTINUATION);
	if (traits.runtime == JIT_ERLANG)
		return leave_erlang_call(step, &traits);
	return follow_frame_pointer(step, &traits);
}
