/* Evaluates the DWARF expressions that call frame information may hold. */
#include "unwind/rule.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/util.h"
#include "unwind/frame.h"

/* A malformed expression fails `code`. A register or word that cannot be had sets `blocked`. */
struct evaluator {
	struct cursor code;
	struct unwind_walk *walk;
	const struct stack_copy *stack;
	bool blocked;
	size_t depth;
	uint64_t values[32];
};

static void push(struct evaluator *evaluator, uint64_t value)
{
	if (evaluator->depth < ARRAY_SIZE(evaluator->values))
		evaluator->values[evaluator->depth++] = value;
	else
		cursor_fail(&evaluator->code);
}

static uint64_t peek(struct evaluator *evaluator, size_t below_top)
{
	if (below_top < evaluator->depth)
		return evaluator->values[evaluator->depth - 1 - below_top];
	cursor_fail(&evaluator->code);
	return 0;
}

static uint64_t pop(struct evaluator *evaluator)
{
	uint64_t value = peek(evaluator, 0);

	evaluator->depth -= evaluator->depth > 0;
	return value;
}

static void push_register(struct evaluator *evaluator, uint64_t number, int64_t offset)
{
	uint64_t value = 0;

	evaluator->blocked = !frame_register(evaluator->walk, evaluator->stack, number, &value);
	push(evaluator, value + offset);
}

static void dereference(struct evaluator *evaluator, size_t size)
{
	uint64_t address = pop(evaluator), value = 0;

	if (!size || size > sizeof(value))
		cursor_fail(&evaluator->code);
	else if (!evaluator->code.failed)
		evaluator->blocked =
			!frame_read(evaluator->walk, evaluator->stack, address, size, &value);
	push(evaluator, value);
}

/* DW_OP_const1u to DW_OP_const8s: sizes double in pairs, the signed one second. */
static uint64_t read_constant(struct cursor *code, unsigned int index)
{
	size_t size = 1U << (index / 2), spare = 64 - 8 * size;
	uint64_t value = cursor_uint(code, size);

	return index % 2 ? (uint64_t)((int64_t)(value << spare) >> spare) : value;
}

/* Moves the top value under the `count - 1` below it. */
static void rotate(struct evaluator *evaluator, size_t count)
{
	uint64_t top = peek(evaluator, 0), *first;

	peek(evaluator, count - 1);
	if (evaluator->code.failed)
		return;
	first = &evaluator->values[evaluator->depth - count];
	memmove(first + 1, first, (count - 1) * sizeof(*first));
	*first = top;
}

static void branch(struct evaluator *evaluator, bool taken)
{
	int16_t distance = (int16_t)cursor_u16(&evaluator->code);

	if (taken)
		cursor_seek(&evaluator->code, evaluator->code.at + distance);
}

static uint64_t combine(struct cursor *code, uint8_t operation, uint64_t left, uint64_t right)
{
	switch (operation) {
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_div:
		if (!right)
			break;
		return right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
	case DW_OP_mod:
		if (!right)
			break;
		return left % right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_shra:
		return (int64_t)left >> MIN(right, 63);
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	case DW_OP_gt:
		return (int64_t)left > (int64_t)right;
	case DW_OP_le:
		return (int64_t)left <= (int64_t)right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	}
	cursor_fail(code);
	return 0;
}

static void execute(struct evaluator *evaluator, uint8_t operation)
{
	struct cursor *code = &evaluator->code;
	uint64_t operand;

	switch (operation) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(evaluator, operation - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_const8s:
		return push(evaluator, read_constant(code, operation - DW_OP_const1u));
	case DW_OP_constu:
	case DW_OP_consts:
		return push(evaluator, cursor_leb128(code, operation == DW_OP_consts));
	case DW_OP_reg0 ... DW_OP_reg31:
		return push_register(evaluator, operation - DW_OP_reg0, 0);
	case DW_OP_regx:
		return push_register(evaluator, cursor_uleb(code), 0);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(evaluator, operation - DW_OP_breg0, cursor_sleb(code));
	case DW_OP_bregx:
		operand = cursor_uleb(code);
		return push_register(evaluator, operand, cursor_sleb(code));
	case DW_OP_deref:
	case DW_OP_deref_size:
		return dereference(evaluator, operation == DW_OP_deref ? 8 : cursor_u8(code));
	case DW_OP_dup:
	case DW_OP_over:
		return push(evaluator, peek(evaluator, operation == DW_OP_over));
	case DW_OP_pick:
		return push(evaluator, peek(evaluator, cursor_u8(code)));
	case DW_OP_drop:
		return (void)pop(evaluator);
	case DW_OP_swap:
	case DW_OP_rot:
		return rotate(evaluator, operation == DW_OP_swap ? 2 : 3);
	case DW_OP_abs:
		operand = pop(evaluator);
		return push(evaluator, (int64_t)operand < 0 ? -operand : operand);
	case DW_OP_neg:
		return push(evaluator, -pop(evaluator));
	case DW_OP_not:
		return push(evaluator, ~pop(evaluator));
	case DW_OP_plus_uconst:
		operand = cursor_uleb(code);
		return push(evaluator, pop(evaluator) + operand);
	case DW_OP_skip:
	case DW_OP_bra:
		return branch(evaluator, operation == DW_OP_skip || pop(evaluator));
	case DW_OP_nop:
		return;
	default:
		operand = pop(evaluator);
		return push(evaluator, combine(code, operation, pop(evaluator), operand));
	}
}

bool expression_evaluate(const struct unwind_column *column, const uint64_t *cfa,
			 struct unwind_walk *walk, const struct stack_copy *stack, uint64_t *result)
{
	struct evaluator evaluator = {
		.code = cursor_over(column->code, column->code_size), .walk = walk, .stack = stack};

	if (cfa)
		push(&evaluator, *cfa);
	while (cursor_left(&evaluator.code)) {
		if (!walk->budget)
			return walk_end(walk, BD_CUT_BAD_UNWIND_INFO);
		walk->budget--;
		execute(&evaluator, cursor_u8(&evaluator.code));
		if (evaluator.blocked)
			return false;
	}
	*result = pop(&evaluator);
	return !evaluator.code.failed || walk_end(walk, BD_CUT_BAD_UNWIND_INFO);
}
