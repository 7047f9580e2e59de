/*
 * Generated code is unwound by its frame pointer. Where the code has not made its frame yet, or has
 * left it, that pointer is still the caller's, and following it would skip the caller.
 */
#pragma once

#include "unwind/rule.h"

enum frame_state {
	FRAME_NOT_SEEN, /* the code does nothing nearby that tells */
	FRAME_MADE,
	FRAME_LOST, /* there is no frame, and the return address cannot be found */
	/* These give a row. */
	FRAME_ABSENT,
	FRAME_LIKELY_ABSENT,  /* it leaves by what is a tail call, if the row leads to code */
	FRAME_PERHAPS_ABSENT, /* it leaves by a jump that may as well be a switch */
};

/* Reads on from the interrupted instruction, in `code`. Each architecture implements this. */
enum frame_state generated_frame_state(const struct stack_segment *code, uint64_t pc,
				       struct unwind_row *row);
