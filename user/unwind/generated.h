/*
 * Generated code is unwound by its frame pointer. Where the code has not made its frame yet, or has
 * left it, that pointer is still the caller's, and following it would skip the caller.
 */
#pragma once

#include "unwind/rule.h"
#include "unwind/table.h"

enum frame_state {
	FRAME_NOT_SEEN, /* the nearby instructions do not show whether there is a frame */
	FRAME_MADE,
	FRAME_LOST, /* there is no frame, and the return address cannot be found */
	/* These give a row. */
	FRAME_ABSENT,
	FRAME_LIKELY_ABSENT,  /* the code ends in a tail call, provided the row leads to code */
	FRAME_PERHAPS_ABSENT, /* the code ends in a jump: either a tail call or a switch */
};

/* Each architecture implements these two. */

/* Decodes `code` forwards from the interrupted instruction. */
enum frame_state generated_frame_state(const struct stack_segment *code, uint64_t pc,
				       struct unwind_row *row);
/*
 * The rule for generated code that is embedded in a file. It keeps frame pointers, but not the C
 * calling convention, on which code_infer_row() relies.
 */
unwind_rule_fn generated_rule_in_file;
