/* What the portable parts of the unwinder need to know of x86-64's calling convention. */
#pragma once

#include <elf.h>

#include "event/user_context.h"

#define UNWIND_MACHINE EM_X86_64
/* The bytes under the stack pointer that signals leave alone. */
#define RED_ZONE 128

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

#define REGISTER_BIT(number) (1ULL << (number))

/* The registers that a function must preserve, apart from the stack pointer. Each has a slot. */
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
