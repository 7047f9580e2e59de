/* x86-64's part of unwind/abi.h. */
#pragma once

#include <stdint.h>

#define RETURN_COLUMN REGISTER_PC
#define FRAME_RECORD_FLOATS 0
#define PATTERN_FUNCTION_MAX 256 /* each is short, and written in assembly */

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15
};

#define PRESERVED_COUNT 6
#define PRESERVED_MASK (REGISTER_BIT(RBX) | REGISTER_BIT(RBP) | 15 * REGISTER_BIT(R12))
#define FP_SLOT 1

/* -1 for a register that is not preserved. */
static inline int preserved_slot(unsigned int number)
{
	if (number >= R12 && number <= R15)
		return 2 + (int)(number - R12);
	return number == RBP ? FP_SLOT : number == RBX ? 0 : -1;
}

static inline uint64_t code_address(uint64_t word)
{
	return word;
}

/* From the stack pointer: the two words that asmcgocall keeps, and the one of cgocallback. */
#define GO_FOREIGN_PLACE_AT 0
#define GO_FOREIGN_G_AT 8
#define GO_CALLBACK_SP_AT 0
#define GO_SIZELESS_FUNCTION "syscall.rawVforkSyscall"
