/*
 * Unwind rules, in their two forms. A row says in DWARF's terms where the caller's registers are,
 * whether it came from a table or from reading the code. A rule is a row that has been packed for
 * the hot path.
 */
#pragma once

#include "unwind/unwind.h"

/* The CFA, or canonical frame address, is the stack pointer as it was before the call. */
enum recovery {
	RECOVER_DEFAULT, /* as the calling convention has it */
	RECOVER_UNDEFINED,
	RECOVER_REGISTER,      /* register `base` plus `offset` */
	RECOVER_OFFSET,	       /* the CFA plus `offset` */
	RECOVER_AT_OFFSET,     /* the word at that address */
	RECOVER_EXPRESSION,    /* what `code` computes */
	RECOVER_AT_EXPRESSION, /* the word at that address */
};

struct unwind_column {
	uint8_t recovery;
	uint8_t base;
	uint8_t number; /* of the register that is recovered; set only in a rule */
	uint16_t code_size;
	int64_t offset;
	const uint8_t *code;
};

enum rule_flag {
	RULE_SIGNAL = 1,	 /* a signal frame: the caller's pc is no return address */
	RULE_INFERRED = 2,	 /* not from a table, so the caller's pc is unconfirmed */
	RULE_FORKS = 4,		 /* follows a clone call; in the child, the stack ends here */
	RULE_NO_CALLER = 8,	 /* no call precedes this supposed return address */
	RULE_FIBER_START = 16,	 /* with RULE_NO_CALLER: a fiber's stack may begin here */
	RULE_GENERATED = 32,	 /* for code that a JIT compiler made */
	RULE_CALLS_POINTER = 64, /* the call that returns here could lead to generated code */
};

struct unwind_row {
	struct unwind_column cfa;
	struct unwind_column columns[REGISTER_COUNT];
	uint8_t return_column;
	uint8_t flags;
	uint64_t start, end; /* the addresses for which a table gives this row; otherwise zeros */
};

enum rule_kind {
	RULE_COMMON, /* the CFA is sp or fp plus a constant; the return address lies in the frame */
	RULE_GENERAL, /* anything else that a row can say */
	RULE_GO,      /* Go's runtime may have switched stacks: see go.h */
	RULE_END,     /* the walk ends here, with `cut` */
};

struct unwind_rule {
	uint8_t kind;
	uint8_t flags;
	uint8_t cut;
	uint8_t return_column;
	uint8_t column_count;
	uint8_t go_step; /* RULE_GO, which also has a `cfa_offset` and a `return_at` */
	uint8_t go_gap;	 /* from the stack pointer to the words that asmcgocall keeps */

	/* RULE_COMMON */
	bool from_fp;
	int16_t saved_at[PRESERVED_COUNT]; /* from the CFA; 0 if not saved */
	int32_t cfa_offset;
	int32_t return_at;    /* from the CFA; 0 if the return address is in no frame */
	uint64_t saved, kept; /* bits of the registers that were saved, and that are untouched */

	/* RULE_GENERAL: the CFA, then each register that departs from the default, then code. */
	struct unwind_column columns[];
};

/* These return one allocation, or NULL without memory. */
struct unwind_rule *rule_from_row(const struct unwind_row *row);
struct unwind_rule *rule_ending(enum bd_cut cut);
struct unwind_rule *rule_for_false_caller(bool may_start_fiber);
/* Not for a RULE_GENERAL, whose columns follow it. */
struct unwind_rule *rule_copy(const struct unwind_rule *rule);

/* For keeping each rule once. A RULE_GENERAL is rare, and agrees only with itself. */
bool rules_agree(const struct unwind_rule *a, const struct unwind_rule *b);
uint64_t rule_hash(const struct unwind_rule *rule);

/*
 * Evaluates a column's DWARF expression. `cfa`, if given, is pushed first. Each operation costs one
 * of `walk->budget`. A failure sets `walk->cut`.
 */
bool expression_evaluate(const struct unwind_column *column, const uint64_t *cfa,
			 struct unwind_walk *walk, const struct stack_copy *stack,
			 uint64_t *result);
