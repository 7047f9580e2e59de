/* Moves a walk from a frame of .NET's code to its caller. */
#pragma once

#include "runtime/dotnet/blocks.h"
#include "runtime/runtime.h"

/* How to leave the code at one address. */
struct departure {
	enum {
		BY_RULE,
		BY_RULE_UNLESS_LEAVING,
		FROM_STUB,
		FROM_UNKNOWN
	} way;
	struct unwind_rule *rule; /* the caller frees it */
	bool is_doubted; /* the rule may be that of other code, so the stack must bear it out */
	/* For an exception handler: the bounds of its method. */
	uint64_t method_start, method_end;
};

/* `code` is NULL if nothing is known of it. Returns 0 or -ENOMEM. */
int departure_init(struct departure *departure, const struct runtime_step *step,
		   const struct managed_code *code);
/* Returns STEP_DONE, or a negative errno. */
int departure_take(const struct departure *departure, const struct blocks *blocks,
		   struct runtime_step *step);
