#include "unwind/rule.h"

#include "base/hash.h"
#include "base/util.h"

struct unwind_rule *rule_copy(const struct unwind_rule *rule)
{
	struct unwind_rule *copy = malloc(sizeof(*copy));

	return copy ? memcpy(copy, rule, sizeof(*copy)) : NULL;
}

/* The fields up to here have no padding between them. */
#define PACKED_BYTES (offsetof(struct unwind_rule, saved_at) + PRESERVED_COUNT * sizeof(int16_t))

bool rules_agree(const struct unwind_rule *a, const struct unwind_rule *b)
{
	if (a->kind == RULE_GENERAL)
		return a == b;
	return memcmp(a, b, PACKED_BYTES) == 0 && a->cfa_offset == b->cfa_offset &&
	       a->return_at == b->return_at && a->saved == b->saved && a->kept == b->kept;
}

uint64_t rule_hash(const struct unwind_rule *rule)
{
	if (rule->kind == RULE_GENERAL)
		return hash_u64((uintptr_t)rule);
	return hash_pair(hash_pair(hash_bytes(rule, PACKED_BYTES), rule->kept),
			 (uint64_t)rule->cfa_offset << 32 | (uint32_t)rule->return_at);
}

struct unwind_rule *rule_ending(enum bd_cut cut)
{
	return rule_copy(&(struct unwind_rule){.kind = RULE_END, .cut = cut});
}

struct unwind_rule *rule_for_false_caller(bool may_start_fiber)
{
	return rule_copy(&(struct unwind_rule){
		.kind = RULE_END,
		.flags = RULE_NO_CALLER | (may_start_fiber ? RULE_FIBER_START : 0),
		.cut = BD_CUT_BAD_UNWIND_INFO,
	});
}

static bool pack_column(struct unwind_rule *rule, unsigned int number,
			const struct unwind_column *column)
{
	int slot = preserved_slot(number);

	if (column->recovery == RECOVER_DEFAULT)
		return true;
	if (slot < 0)
		return false;
	rule->kept &= ~REGISTER_BIT(number);
	if (column->recovery == RECOVER_UNDEFINED)
		return true;
	rule->saved |= REGISTER_BIT(number);
	rule->saved_at[slot] = (int16_t)column->offset;
	return column->recovery == RECOVER_AT_OFFSET && column->offset < 0 &&
	       column->offset >= INT16_MIN;
}

static bool pack_common(const struct unwind_row *row, struct unwind_rule *rule)
{
	const struct unwind_column *cfa = &row->cfa,
				   *return_address = &row->columns[row->return_column];

	if (row->flags & (RULE_SIGNAL | RULE_FORKS) || cfa->recovery != RECOVER_REGISTER ||
	    (cfa->base != REGISTER_SP && cfa->base != REGISTER_FP) || cfa->offset < 8 ||
	    cfa->offset > INT32_MAX || return_address->recovery != RECOVER_AT_OFFSET ||
	    return_address->offset > -8 || return_address->offset < -cfa->offset)
		return false;
	*rule = (struct unwind_rule){
		.kind = RULE_COMMON,
		.flags = row->flags,
		.from_fp = cfa->base == REGISTER_FP,
		.cfa_offset = (int32_t)cfa->offset,
		.return_at = (int32_t)return_address->offset,
		.kept = PRESERVED_MASK,
	};
	for (unsigned int number = 0; number < REGISTER_COUNT; number++) {
		if (number != row->return_column &&
		    !pack_column(rule, number, &row->columns[number]))
			return false;
	}
	return true;
}

static struct unwind_rule *pack_general(const struct unwind_row *row)
{
	struct unwind_column columns[1 + REGISTER_COUNT] = {row->cfa};
	size_t count = 1, code_size = row->cfa.code_size;
	struct unwind_rule *rule;
	uint8_t *code;

	for (unsigned int number = 0; number < REGISTER_COUNT; number++) {
		if (row->columns[number].recovery == RECOVER_DEFAULT)
			continue;
		columns[count] = row->columns[number];
		columns[count++].number = number;
		code_size += row->columns[number].code_size;
	}
	rule = malloc(sizeof(*rule) + count * sizeof(*columns) + code_size);
	if (!rule)
		return NULL;
	*rule = (struct unwind_rule){.kind = RULE_GENERAL,
				     .flags = row->flags,
				     .return_column = row->return_column,
				     .column_count = count};
	code = (uint8_t *)&rule->columns[count];
	for (size_t i = 0; i < count; i++) {
		rule->columns[i] = columns[i];
		rule->columns[i].code = code;
		if (columns[i].code_size)
			code = mempcpy(code, columns[i].code, columns[i].code_size);
	}
	return rule;
}

struct unwind_rule *rule_from_row(const struct unwind_row *row)
{
	struct unwind_rule common;

	if (row->columns[row->return_column].recovery == RECOVER_UNDEFINED)
		return rule_ending(BD_CUT_NONE);
	return pack_common(row, &common) ? rule_copy(&common) : pack_general(row);
}
