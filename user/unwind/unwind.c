#include "unwind/unwind.h"

#include "unwind/frame.h"
#include "unwind/go.h"
#include "unwind/rule.h"

#define EXPRESSION_BUDGET (1 << 17)
/* The kernel maps nothing here. */
#define CODE_ADDRESS_MIN 4096
/* What minicoro gives a fiber's first function for a return address. Most libraries give zero. */
#define POISON 0xdeaddeaddeaddead
#define CALL_ALIGNMENT 16
#define FLOATING_FRAME_BYTES_MAX (1 << 20)

void unwind_begin(struct unwind_walk *walk, const struct user_registers *registers)
{
	*walk = (struct unwind_walk){
		.pc = registers->value[REGISTER_PC],
		.sp = registers->value[REGISTER_SP],
		.pc_kind = PC_INTERRUPTED,
		.budget = EXPRESSION_BUDGET,
		.known = REGISTER_BIT(REGISTER_COUNT) - 1,
		.registers = *registers,
	};
}

/* Ends the walk. An inferred rule came from no table, so its failure is not a bad table. */
static bool give_up(struct unwind_walk *walk, const struct unwind_rule *rule, enum bd_cut cut)
{
	bool blameless = cut == BD_CUT_BAD_UNWIND_INFO && (rule->flags & RULE_INFERRED);

	return walk_end(walk, blameless ? BD_CUT_NO_UNWIND_INFO : cut);
}

/* An entry point written in C has tables that take argc for its return address. */
static bool returns_to_argc(const struct unwind_rule *rule, const struct stack_copy *stack,
			    uint64_t return_address_at)
{
	return return_address_at == stack->initial_sp && !(rule->flags & RULE_GENERATED);
}

/*
 * Nothing calls a fiber's first function, so its library makes up a return address. The same value
 * on a thread's own stack, or where no table placed it, is more likely a walk that has gone astray.
 */
static bool may_start_fiber(const struct stack_copy *stack, uint64_t cfa, bool inferred)
{
	return stack->is_fibers && !inferred && cfa % CALL_ALIGNMENT == 0;
}

static bool is_no_code(uint64_t pc)
{
	return pc < CODE_ADDRESS_MIN || pc == code_address(POISON);
}

/* An entry point that jumps to its C code can leave zero in a link register. */
static bool end_at_no_code(struct unwind_walk *walk, const struct unwind_rule *rule,
			   const struct stack_copy *stack, uint64_t cfa, uint64_t pc)
{
	bool is_made_up = !pc || pc >= CODE_ADDRESS_MIN;

	if (cfa == stack->initial_sp ||
	    (is_made_up && may_start_fiber(stack, cfa, rule->flags & RULE_INFERRED)))
		return walk_end(walk, BD_CUT_NONE);
	return give_up(walk, rule, BD_CUT_BAD_UNWIND_INFO);
}

static bool step_common(struct unwind_walk *walk, const struct unwind_rule *rule,
			const struct stack_copy *stack)
{
	uint64_t cfa = walk->sp, pc;

	if (rule->from_fp && !frame_register(walk, stack, REGISTER_FP, &cfa))
		return give_up(walk, rule, walk->cut);
	cfa += rule->cfa_offset;
	if (cfa <= walk->sp || cfa - walk->sp < sizeof(pc))
		return give_up(walk, rule, BD_CUT_BAD_UNWIND_INFO);
	if (returns_to_argc(rule, stack, cfa + rule->return_at))
		return walk_end(walk, BD_CUT_NONE);
	if (!frame_word(walk, stack, cfa + rule->return_at, &pc))
		return give_up(walk, rule, walk->cut);
	pc = code_address(pc);
	if (is_no_code(pc))
		return end_at_no_code(walk, rule, stack, cfa, pc);
#pragma GCC unroll 16
	for (int slot = 0; slot < PRESERVED_COUNT; slot++) {
		/* A mask, since no predictor learns which registers each function saves. */
		uint64_t saved = -(uint64_t)(rule->saved_at[slot] != 0);

		walk->saved_at[slot] =
			((cfa + rule->saved_at[slot]) & saved) | (walk->saved_at[slot] & ~saved);
	}
	walk->known = (walk->known & rule->kept) | rule->saved;
	walk->sp = cfa;
	walk->pc = pc;
	walk->pc_kind = PC_RETURN;
	walk->unconfirmed = rule->flags & RULE_INFERRED;
	return true;
}

/* A column's value or, for a register in memory, its address. `cfa` is NULL for the CFA itself. */
static bool evaluate(struct unwind_walk *walk, const struct stack_copy *stack,
		     const struct unwind_column *column, const uint64_t *cfa, uint64_t *value)
{
	switch (column->recovery) {
	case RECOVER_REGISTER:
		if (!frame_register(walk, stack, column->base, value))
			return false;
		*value += column->offset;
		return true;
	case RECOVER_OFFSET:
	case RECOVER_AT_OFFSET:
		*value = (cfa ? *cfa : 0) + column->offset;
		return true;
	case RECOVER_EXPRESSION:
	case RECOVER_AT_EXPRESSION:
		return expression_evaluate(column, cfa, walk, stack, value);
	default:
		return walk_end(walk, BD_CUT_BAD_UNWIND_INFO);
	}
}

static bool in_memory(const struct unwind_column *column)
{
	return column->recovery == RECOVER_AT_OFFSET || column->recovery == RECOVER_AT_EXPRESSION;
}

/*
 * In a realigned frame gcc places saved registers by the frame pointer, and says so to the end of
 * the epilogue. Once that has restored them all, the places fall outside the frame.
 */
static bool already_restored(const struct unwind_walk *walk, const struct unwind_rule *rule,
			     const struct unwind_column *column, uint64_t address, uint64_t cfa)
{
	return column->recovery == RECOVER_AT_EXPRESSION && walk->pc_kind == PC_INTERRUPTED &&
	       !(rule->flags & RULE_SIGNAL) && preserved_slot(column->number) >= 0 &&
	       (address < walk->sp - RED_ZONE || address >= cfa);
}

/* Recovers one register of `caller`. Only the stack pointer and return address are required. */
static bool recover(struct unwind_walk *walk, const struct unwind_rule *rule,
		    const struct stack_copy *stack, const struct unwind_column *column,
		    uint64_t cfa, struct unwind_walk *caller)
{
	int slot = preserved_slot(column->number);
	uint64_t value = 0;
	bool found = evaluate(walk, stack, column, &cfa, &value);

	if (found && already_restored(walk, rule, column, value, cfa))
		return true;
	if (found && slot >= 0 && in_memory(column) && frame_was_popped(stack, value))
		return true;
	if (slot >= 0)
		caller->saved_at[slot] = in_memory(column) ? value : 0;
	if (found && in_memory(column))
		found = slot >= 0 ? value != 0 : frame_word(walk, stack, value, &value);
	caller->registers.value[column->number] = value;
	caller->known &= ~REGISTER_BIT(column->number);
	caller->known |= found ? REGISTER_BIT(column->number) : 0;
	if (column->number == REGISTER_SP)
		caller->sp = value;
	return found || (column->number != REGISTER_SP && column->number != rule->return_column);
}

static bool step_general(struct unwind_walk *walk, const struct unwind_rule *rule,
			 const struct stack_copy *stack)
{
	struct unwind_walk caller = *walk;
	bool climbs = false;
	uint64_t cfa;

	if ((rule->flags & RULE_FORKS) && walk->pc_kind == PC_INTERRUPTED &&
	    walk->registers.value[0] == 0)
		return walk_end(walk, BD_CUT_NONE);
	if (!evaluate(walk, stack, &rule->columns[0], NULL, &cfa))
		return give_up(walk, rule, walk->cut);
	caller.sp = cfa;
	caller.known &= PRESERVED_MASK | REGISTER_BIT(rule->return_column);
	caller.known &= ~REGISTER_BIT(REGISTER_PC);
	for (size_t i = 1; i < rule->column_count; i++) {
		const struct unwind_column *column = &rule->columns[i];

		if (!recover(walk, rule, stack, column, cfa, &caller))
			return give_up(walk, rule, walk->cut);
		if (column->number == rule->return_column)
			climbs = in_memory(column) && caller.sp > walk->sp;
	}
	if (!(caller.known & REGISTER_BIT(rule->return_column)) ||
	    walk->budget < rule->column_count ||
	    (!climbs && ++caller.stack_switches > STACK_SWITCHES_MAX))
		return give_up(walk, rule, BD_CUT_BAD_UNWIND_INFO);
	caller.pc = code_address(caller.registers.value[rule->return_column]);
	if (is_no_code(caller.pc))
		return end_at_no_code(walk, rule, stack, cfa, caller.pc);
	/* The call overwrote what the caller had in a link register. */
	caller.known &= ~REGISTER_BIT(rule->return_column);
	caller.pc_kind = rule->flags & RULE_SIGNAL ? PC_INTERRUPTED : PC_RETURN;
	caller.unconfirmed = rule->flags & RULE_INFERRED;
	caller.budget = walk->budget - rule->column_count;
	*walk = caller;
	return true;
}

/*
 * After a step by the frame pointer on arm64, `sp` may be too low. A function that has saved the
 * frame pointer makes it point at that place, so the true `sp` follows from the frame pointer.
 */
static bool settle_sp(struct unwind_walk *walk, const struct unwind_rule *rule,
		      const struct stack_copy *stack)
{
	uint64_t fp, sp;

	if (rule->kind == RULE_END || (rule->kind == RULE_COMMON && rule->from_fp) ||
	    (rule->kind == RULE_GENERAL && rule->columns[0].recovery == RECOVER_REGISTER &&
	     rule->columns[0].base == REGISTER_FP))
		return true;
	if (rule->kind != RULE_COMMON || rule->saved_at[FP_SLOT] + 8 != rule->return_at ||
	    !frame_register(walk, stack, REGISTER_FP, &fp))
		return false;
	sp = fp - rule->saved_at[FP_SLOT] - rule->cfa_offset;
	if (sp - walk->sp > FLOATING_FRAME_BYTES_MAX)
		return false;
	walk->sp = sp;
	return true;
}

bool unwind_step(struct unwind_walk *walk, const struct unwind_rule *rule,
		 const struct stack_copy *stack)
{
	bool inferred = walk->unconfirmed;

	walk->unconfirmed = false;
	if (FRAME_RECORD_FLOATS) {
		if (walk->sp_is_low && !settle_sp(walk, rule, stack))
			return walk_end(walk, BD_CUT_NO_UNWIND_INFO);
		walk->sp_is_low = rule->flags & RULE_GENERATED;
	}
	if (__builtin_expect(rule->kind == RULE_COMMON, 1))
		return step_common(walk, rule, stack);
	if (rule->kind == RULE_GENERAL)
		return step_general(walk, rule, stack);
	if (rule->kind == RULE_GO)
		return go_step(walk, rule, stack);
	if (rule->flags & RULE_NO_CALLER) {
		walk->unconfirmed = true;
		if ((rule->flags & RULE_FIBER_START) && may_start_fiber(stack, walk->sp, inferred))
			return walk_end(walk, BD_CUT_NONE);
		return walk_end(walk, inferred ? BD_CUT_NO_UNWIND_INFO : BD_CUT_BAD_UNWIND_INFO);
	}
	/* Nothing lies above the frame in which the program began. */
	return walk_end(walk, walk->sp == stack->initial_sp ? BD_CUT_NONE : rule->cut);
}

bool unwind_move(struct unwind_walk *walk, uint64_t pc, uint64_t sp, const uint64_t *fp)
{
	walk->unconfirmed = false;
	if (sp <= walk->sp && ++walk->stack_switches > STACK_SWITCHES_MAX)
		return walk_end(walk, BD_CUT_BAD_UNWIND_INFO);
	walk->pc = pc;
	walk->sp = sp;
	walk->pc_kind = PC_RETURN;
	walk->sp_is_low = false;
	walk->known = fp ? REGISTER_BIT(REGISTER_FP) : 0;
	walk->saved_at[FP_SLOT] = 0;
	walk->registers.value[REGISTER_FP] = fp ? *fp : 0;
	return true;
}

const struct unwind_rule frame_pointer_rule = {
	.kind = RULE_COMMON,
	.flags = RULE_INFERRED | RULE_GENERATED,
	.from_fp = true,
	.cfa_offset = 16,
	.return_at = -8,
	.saved_at[FP_SLOT] = -16,
	.saved = REGISTER_BIT(REGISTER_FP),
};
