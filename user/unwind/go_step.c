/* The steps through the functions in which Go's runtime switches stacks. */
#include "unwind/frame.h"
#include "unwind/go.h"

/* asmcgocall takes two words of the system stack, and aligns it. */
#define ASMCGOCALL_BYTES_MAX 31

static bool on_goroutine(const struct goroutine *goroutine, uint64_t sp)
{
	return sp >= goroutine->low && sp < goroutine->high;
}

static bool continue_at(struct unwind_walk *walk, uint64_t pc, uint64_t sp, enum pc_kind kind)
{
	if (sp <= walk->sp && ++walk->stack_switches > STACK_SWITCHES_MAX)
		return walk_end(walk, BD_CUT_BAD_UNWIND_INFO);
	walk->pc = pc;
	walk->sp = sp;
	walk->pc_kind = kind;
	walk->known = 0;
	walk->unconfirmed = true;
	return true;
}

/* Continues where the goroutine was saved. Its return address may be in a saved link register. */
static bool continue_as_saved(struct unwind_walk *walk, const struct goroutine *goroutine,
			      uint64_t sp, enum pc_kind kind)
{
	if (!on_goroutine(goroutine, sp))
		return walk_end(walk, BD_CUT_NO_UNWIND_INFO);
	if (!continue_at(walk, goroutine->saved_pc, sp, kind))
		return false;
	/* gogo clears the saved one only once it has loaded it. */
	if (goroutine->saved_link)
		walk->registers.value[RETURN_COLUMN] = goroutine->saved_link;
	if (goroutine->saved_link || kind == PC_INTERRUPTED)
		walk->known = REGISTER_BIT(RETURN_COLUMN);
	return true;
}

/* `sp` is the function's stack pointer on the stack that it was called on. */
static bool return_from(struct unwind_walk *walk, const struct unwind_rule *rule,
			const struct stack_copy *stack, uint64_t sp)
{
	uint64_t cfa = sp + rule->cfa_offset, pc;

	return frame_word(walk, stack, cfa + rule->return_at, &pc) &&
	       continue_at(walk, code_address(pc), cfa, PC_RETURN);
}

static bool return_to_goroutine(struct unwind_walk *walk, const struct unwind_rule *rule,
				const struct stack_copy *stack, uint64_t sp)
{
	if (!on_goroutine(&stack->goroutine, sp))
		return walk_end(walk, BD_CUT_NO_UNWIND_INFO);
	return return_from(walk, rule, stack, sp);
}

/*
 * asmcgocall stores the depth of the goroutine's stack and the goroutine. If it was already on the
 * system stack, it stores its own sp and 0.
 */
static bool leave_asmcgocall(struct unwind_walk *walk, const struct unwind_rule *rule,
			     const struct stack_copy *stack)
{
	const struct goroutine *goroutine = &stack->goroutine;
	uint64_t place, switched;

	if (on_goroutine(goroutine, walk->sp))
		return return_from(walk, rule, stack, walk->sp);
	if (walk->pc_kind == PC_INTERRUPTED) {
		if (goroutine->system_sp - walk->sp >
		    ALIGN_UP(rule->go_gap, 16U) + ASMCGOCALL_BYTES_MAX)
			return walk_end(walk, BD_CUT_NO_UNWIND_INFO);
		return return_to_goroutine(walk, rule, stack, goroutine->saved_sp);
	}
	if (!frame_word(walk, stack, walk->sp + rule->go_gap + GO_FOREIGN_PLACE_AT, &place) ||
	    !frame_word(walk, stack, walk->sp + rule->go_gap + GO_FOREIGN_G_AT, &switched))
		return false;
	return switched ? return_to_goroutine(walk, rule, stack, goroutine->high - place)
			: return_from(walk, rule, stack, place);
}

/* Each callback keeps the system stack's earlier pointer in its frame there. */
static bool leave_cgocallback(struct unwind_walk *walk, const struct unwind_rule *rule,
			      const struct stack_copy *stack)
{
	uint64_t sp = walk->outer_system_sp ?: stack->goroutine.system_sp;

	if (!on_goroutine(&stack->goroutine, walk->sp))
		return return_from(walk, rule, stack, walk->sp);
	return frame_word(walk, stack, sp + GO_CALLBACK_SP_AT, &walk->outer_system_sp) &&
	       return_from(walk, rule, stack, sp);
}

static bool leave_mcall(struct unwind_walk *walk, const struct unwind_rule *rule,
			const struct stack_copy *stack)
{
	const struct goroutine *goroutine = &stack->goroutine;

	if (rule->return_at && on_goroutine(goroutine, walk->sp))
		return return_from(walk, rule, stack, walk->sp);
	/* The thread works for no goroutine, and the system stack holds no caller. */
	if (!goroutine->high)
		return walk_end(walk, BD_CUT_NONE);
	return continue_as_saved(walk, goroutine, goroutine->saved_sp, PC_RETURN);
}

bool go_step(struct unwind_walk *walk, const struct unwind_rule *rule,
	     const struct stack_copy *stack)
{
	const struct goroutine *goroutine = &stack->goroutine;
	enum go_step step = rule->go_step;

	if (step == GO_STEP_GOGO && on_goroutine(goroutine, walk->sp))
		return continue_as_saved(walk, goroutine, walk->sp, PC_INTERRUPTED);
	/* gogo has already dropped its return address. */
	if (step == GO_STEP_GOGO && !rule->return_at)
		return continue_as_saved(walk, goroutine, goroutine->saved_sp, PC_INTERRUPTED);
	if (step == GO_STEP_SCHEDULER || (step == GO_STEP_GOGO && goroutine->system_sp)) {
		walk->left_goroutine = true;
		return return_from(walk, rule, stack, walk->sp);
	}
	if (step == GO_STEP_MCALL && walk->left_goroutine)
		return walk_end(walk, BD_CUT_NONE);
	if (step == GO_STEP_ASMCGOCALL)
		return leave_asmcgocall(walk, rule, stack);
	/* Unless the sampler has found the goroutine, it is unknown which stack this is. */
	if (!goroutine->system_sp)
		return walk_end(walk, BD_CUT_NO_UNWIND_INFO);
	if (step == GO_STEP_MCALL)
		return leave_mcall(walk, rule, stack);
	if (step == GO_STEP_CGOCALLBACK)
		return leave_cgocallback(walk, rule, stack);
	if (on_goroutine(goroutine, walk->sp) ||
	    (walk->pc_kind == PC_INTERRUPTED && walk->sp != goroutine->system_sp))
		return return_from(walk, rule, stack, walk->sp);
	return return_to_goroutine(walk, rule, stack, goroutine->saved_sp);
}
