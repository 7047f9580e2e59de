#include "runtime/frame_pointer.h"

#include "unwind/frame.h"
#include "unwind/generated.h"

#define WORD sizeof(uint64_t)
/* A frame pointer any further above the stack pointer is taken to be some other value. */
#define FRAME_BYTES_MAX (256 * KIB)
#define USUAL_FRAME_BYTES_MAX (4 * KIB)

const struct mapping *step_mapping_at(const struct runtime_step *step, uint64_t address)
{
	uint64_t call = code_address(address) - 1;
	bool lost;

	if (step->mapping && call >= step->mapping->start && call < step->mapping->end)
		return step->mapping;
	return space_view_find(step->view, call, &lost);
}

uint64_t step_word_at(const struct runtime_step *step, uint64_t address)
{
	const struct stack_copy *stack = &step->sample->sample.stack;
	struct unwind_walk scratch = {.segment = step->walk->segment};
	uint64_t word;

	return frame_word(&scratch, stack, address, &word) ? word : 0;
}

int step_cut(struct runtime_step *step, enum bd_cut cause)
{
	step->walk->unconfirmed = false;
	step->moved = walk_end(step->walk, cause);
	return STEP_DONE;
}

/*
 * A runtime that keeps frame pointers still has a few stubs without them. No flag would help there,
 * so such a cut is not blamed on generated code.
 */
static enum bd_cut cause_for(enum frame_pointers promise)
{
	return promise == FRAME_POINTERS_KEPT ? BD_CUT_NO_UNWIND_INFO : BD_CUT_GENERATED;
}

int step_cut_before(struct runtime_step *step, enum bd_cut cause)
{
	step_cut(step, cause);
	step->walk->unconfirmed = true;
	return STEP_DONE;
}

/* Whether a frame has saved the frame pointer under its return address, and set no new one. */
static bool hides_frame_record(const struct runtime_step *step, uint64_t fp)
{
	for (uint64_t at = step->walk->sp; at + WORD < fp; at += WORD) {
		if (step_word_at(step, at) == fp &&
		    step_mapping_at(step, step_word_at(step, at + WORD)))
			return true;
	}
	return false;
}

/*
 * For the outermost of a run of generated frames, in a runtime that promises nothing. A native
 * caller that lies within the supposed frame shows by its return address, after a call through a
 * pointer. Returns whether there is one, or a negative errno.
 */
static int hides_native_caller(const struct runtime_step *step, uint64_t fp)
{
	for (uint64_t at = step->walk->sp; at < fp; at += WORD) {
		const struct unwind_rule *rule;
		int status = step->native_rule(step, step_word_at(step, at), &rule);

		if (status)
			return status;
		if (rule && (rule->flags & RULE_CALLS_POINTER))
			return true;
	}
	return false;
}

/* Returns whether frames may lie between this one and `caller`, or a negative errno. */
static int may_skip_frames(const struct runtime_step *step, enum frame_pointers promise,
			   const struct unwind_walk *caller)
{
	uint64_t fp = caller->sp - 2 * WORD;
	const struct unwind_rule *rule;
	int status;

	if (promise == FRAME_POINTERS_KEPT)
		return false;
	if (fp - step->walk->sp > FRAME_BYTES_MAX)
		return true;
	if (promise == FRAME_POINTERS_SAVED)
		return hides_frame_record(step, fp);
	status = step->native_rule(step, caller->pc, &rule);
	/* A runtime whose code is embedded in a file keeps frame pointers, in any program. */
	if (status || !rule || (rule->flags & RULE_GENERATED))
		return status;
	return hides_frame_record(step, fp) ? true : hides_native_caller(step, fp);
}

static bool is_near_end(const struct stack_copy *stack, uint64_t sp)
{
	const struct stack_segment *last = stack->count ? &stack->segments[stack->count - 1] : NULL;

	return last && sp + USUAL_FRAME_BYTES_MAX >= last->address + last->size;
}

int step_out_of_frame(struct runtime_step *step, enum frame_pointers promise)
{
	const struct stack_copy *stack = &step->sample->sample.stack;
	struct unwind_walk caller = *step->walk;
	int skips;

	if (!unwind_step(&caller, &frame_pointer_rule, stack)) {
		/* A larger copy helps only if the walk has come near the end of this one. */
		bool is_beyond_copy =
			caller.cut == BD_CUT_STACK_LIMIT &&
			(promise == FRAME_POINTERS_KEPT || is_near_end(stack, caller.sp));

		return step_cut(step, is_beyond_copy ? BD_CUT_STACK_LIMIT : cause_for(promise));
	}
	if (!step_mapping_at(step, caller.pc) && step->view->complete)
		return step_cut(step, cause_for(promise));
	skips = may_skip_frames(step, promise, &caller);
	if (skips)
		return skips < 0 ? skips : step_cut(step, cause_for(promise));
	*step->walk = caller;
	step->moved = true;
	return STEP_DONE;
}

/* For the frame that was interrupted, which alone can be in a prologue, an epilogue or a stub. */
static int leave_interrupted(struct runtime_step *step, enum frame_pointers promise)
{
	const struct stack_copy *stack = &step->sample->sample.stack;
	struct unwind_walk *walk = step->walk, caller = *walk;
	bool has_code = walk->pc - stack->code.address < stack->code.size;
	struct unwind_row row;
	enum frame_state state = generated_frame_state(&stack->code, walk->pc, &row);

	if (state == FRAME_LOST)
		return step_cut(step, cause_for(promise));
	/*
	 * A return address on top of the stack suggests that there is no frame. It may be stale,
	 * but nothing better is known.
	 */
	if (state == FRAME_NOT_SEEN && !FRAME_RECORD_FLOATS &&
	    (!has_code || promise == FRAME_POINTERS_UNKNOWN) &&
	    (step_mapping_at(step, step_word_at(step, walk->sp)) ||
	     (step_word_at(step, walk->sp) == walk->registers.value[REGISTER_FP] &&
	      step_mapping_at(step, step_word_at(step, walk->sp + WORD)))))
		return step_cut(step, cause_for(promise));
	if (state < FRAME_ABSENT)
		return step_out_of_frame(step, promise);

	AUTO_FREE struct unwind_rule *rule = rule_from_row(&row);

	if (!rule)
		return -ENOMEM;
	if (!unwind_step(&caller, rule, stack) || !step_mapping_at(step, caller.pc))
		return state == FRAME_ABSENT ? step_cut(step, cause_for(promise))
					     : step_out_of_frame(step, promise);
	if (state == FRAME_PERHAPS_ABSENT)
		return step_cut(step, cause_for(promise));
	*walk = caller;
	step->moved = true;
	return STEP_DONE;
}

int step_by_frame_pointer(struct runtime_step *step, enum frame_pointers promise)
{
	return step->walk->pc_kind == PC_INTERRUPTED ? leave_interrupted(step, promise)
						     : step_out_of_frame(step, promise);
}
