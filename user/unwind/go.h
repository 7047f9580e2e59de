/*
 * Unwinds Go by the frame sizes in its function table, and follows its runtime from one stack to
 * another.
 */
#pragma once

#include "binary/go_table.h"
#include "unwind/rule.h"
#include "unwind/table.h"

/* What a RULE_GO does. */
enum go_step {
	GO_STEP_SYSTEMSTACK, /* runs a function on the system stack, and comes back */
	GO_STEP_MCALL,	     /* also morestack: leaves the goroutine, perhaps for good */
	GO_STEP_ASMCGOCALL,  /* calls C on the system stack */
	GO_STEP_CGOCALLBACK, /* from C, back onto the goroutine */
	GO_STEP_SCHEDULER,   /* the goroutine that it runs next is not its caller */
	GO_STEP_GOGO,	     /* resumes a goroutine */
};

/*
 * Sets the rule of `site`, which is NULL without memory, and its function's start. False if
 * `address` is not in Go code.
 */
bool go_find_rule(const struct go_table *table, uint64_t address, enum pc_kind kind,
		  struct unwind_site *site);

/* unwind_step() for a RULE_GO. */
bool go_step(struct unwind_walk *walk, const struct unwind_rule *rule,
	     const struct stack_copy *stack);
