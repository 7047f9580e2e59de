/*
 * What the portable parts of the unwinder need to know of the calling convention. Each
 * architecture's abi.h gives:
 *
 *	PRESERVED_COUNT, PRESERVED_MASK, preserved_slot(), FP_SLOT
 *		the registers that a function must preserve, apart from the stack pointer
 *	RETURN_COLUMN
 *		the register that tables use for the return address
 *	FRAME_RECORD_FLOATS
 *		whether a frame may go on above the saved frame pointer and return address
 *	PATTERN_FUNCTION_MAX
 *		the size of the largest function in which code_match_pattern() can find anything
 *	code_address()
 *		a return address without whatever the processor adds to it
 *	GO_*
 *		where Go's runtime keeps things while it is on another stack, and the function
 *		for which go_rule_at() has a rule where Go's table gives no frame size
 */
#pragma once

#include <elf.h>

#include "event/user_context.h"

#define REGISTER_BIT(number) (1ULL << (number))

#ifdef BD_ARM64
#include "unwind/arm64/abi.h"
#else
#include "unwind/x86_64/abi.h"
#endif
