/*
 * Generated code is unwound by its frame pointer. Where the code has not made its frame yet, or has
 * left it, that pointer is still the caller's, and following it would skip the caller.
 */
#pragma once

#include "unwind/rule.h"
#include "unwind/table.h"

enum frame_state {
	FRAME_NOT_SEEN, /* the code does nothing nearby that tells */
	FRAME_MADE,
	FRAME_LOST, /* there is no frame, and the return address cannot be found */
	/* These give a row. */
	FRAME_ABSENT,
	FRAME_LIKELY_ABSENT,  /* it leaves by what is a tail call, if the row leads to code */
	FRAME_PERHAPS_ABSENT, /* it leaves by a jump that may as well be a switch */
};

/* Each architecture implements these two. */

/* Reads on from the interrupted instruction, in `code`. */
enum frame_state generated_frame_state(const struct stack_segment *code, uint64_t pc,
				       struct unwind_row *row);
/*
 * The rule for generated code that is embedded in a file. It keeps frame pointers, but not the C
 * calling convention, on which code_infer_row() relies.
 */
unwind_rule_fn generated_rule_in_file;
