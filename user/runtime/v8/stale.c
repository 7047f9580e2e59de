#include "runtime/v8/stale.h"

#include "runtime/frame_pointer.h"
#include "runtime/v8/layouts.h"
#include "unwind/rule.h"

#define WORD sizeof(uint64_t)

/* An object, or a small integer, whose lower half is 0. */
static bool is_value(uint64_t word)
{
	return v8_is_object(word) || !(uint32_t)word;
}

static bool is_in_register(const struct unwind_walk *walk, uint64_t word)
{
	for (int number = 0; number < REGISTER_PC; number++) {
		if (walk->registers.value[number] == word)
			return true;
	}
	return false;
}

/*
 * Optimized code does not clear its spill slots, so they keep what V8's runtime has left there. A
 * true return address follows a call, and one into a builtin with a frame of JavaScript lies under
 * the call's receiver. The exception is a return that has dropped the arguments, which it does with
 * the address in a register.
 */
int v8_top_is_stale(const struct runtime_step *step)
{
	const struct unwind_walk *walk = step->walk;
	uint64_t fp = walk->registers.value[REGISTER_FP], top = step_word_at(step, walk->sp);
	const struct mapping *mapping = step_mapping_at(step, top);
	const struct unwind_rule *rule;

	if (!mapping || !mapping->binary || mapping->binary->moved ||
	    fp + V8_FRAME_FUNCTION <= walk->sp ||
	    !v8_is_object(step_word_at(step, fp + V8_FRAME_CONTEXT)) ||
	    !v8_is_object(step_word_at(step, fp + V8_FRAME_FUNCTION)))
		return false;

	int status = step->native_rule(step, top, &rule);

	if (status)
		return status;
	return !rule || (rule->flags & RULE_NO_CALLER) ||
	       (!is_value(step_word_at(step, walk->sp + WORD)) && !is_in_register(walk, top));
}
