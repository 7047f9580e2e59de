/* arm64's part of unwind/abi.h. */
#pragma once

#include <stdint.h>

#define RETURN_COLUMN REGISTER_LINK
#define FRAME_RECORD_FLOATS 1
#define PATTERN_FUNCTION_MAX UINT64_MAX /* one FDE may cover the PLT, whose header is a pattern */

/* x19 to x29. */
#define FIRST_PRESERVED 19
#define PRESERVED_COUNT 11
#define PRESERVED_MASK ((REGISTER_BIT(PRESERVED_COUNT) - 1) << FIRST_PRESERVED)
#define FP_SLOT (REGISTER_FP - FIRST_PRESERVED)

/* -1 for a register that is not preserved. */
static inline int preserved_slot(unsigned int number)
{
	return number - FIRST_PRESERVED < PRESERVED_COUNT ? (int)number - FIRST_PRESERVED : -1;
}

/*
 * Pointer authentication signs a return address in its unused bits. Which those are is the same for
 * every process, so the processor is asked, and the tables need not say whether it is signed.
 */
static inline uint64_t code_address(uint64_t word)
{
#ifdef __aarch64__
	register uint64_t link __asm__("x30") = word;

	__asm__("hint #7" : "+r"(link)); /* xpaclri, which does nothing without the feature */
	return link;
#else
	return word & ((1ULL << 48) - 1);
#endif
}

/* From the stack pointer: the two words that asmcgocall keeps, and the one of cgocallback. */
#define GO_FOREIGN_G_AT 0
#define GO_FOREIGN_PLACE_AT 8
#define GO_CALLBACK_SP_AT 16
#define GO_SIZELESS_FUNCTION "runtime.asyncPreempt"
