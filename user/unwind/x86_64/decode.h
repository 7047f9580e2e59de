/* Decodes x86-64 instructions as far as unwinding needs: length, flow, and effect on the stack. */
#pragma once

#include "binary/elf_file.h"
#include "unwind/abi.h"

#define NO_REGISTER 0xff

enum effect {
	EFFECT_NONE,
	EFFECT_PADDING,
	EFFECT_LANDING, /* endbr64 */
	EFFECT_PUSH,	/* `reg`; with NO_REGISTER, perhaps the word at `base` + `value` */
	EFFECT_POP,	/* `reg`, which may be NO_REGISTER */
	EFFECT_SET,	/* `reg` = `base` + `value`; with NO_REGISTER for a base, anything */
	EFFECT_STORE,	/* `reg` goes to the word at `base` + `value` */
	EFFECT_LOAD,	/* `reg` is loaded from the word at `base` + `value` */
	EFFECT_LEAVE,
	EFFECT_CALL,   /* to `value`, or 0 if indirect */
	EFFECT_BRANCH, /* perhaps to `value` */

	/* The next instruction does not follow these. */
	EFFECT_JUMP,	  /* to `value` */
	EFFECT_JUMP_SLOT, /* to the address that is stored at `value` */
	/* A switch or an indirect tail call: to `reg`, or by the word at `base` + `value`. */
	EFFECT_JUMP_COMPUTED,
	EFFECT_RETURN,
	EFFECT_RETURN_POPPING, /* it drops its arguments too, as no C function does */
	EFFECT_TRAP,	       /* also for bytes that are no instruction */
};

struct x86_instruction {
	uint8_t size; /* never 0 */
	uint8_t effect;
	uint8_t reg, base; /* in DWARF's numbering */
	int64_t value;
};

struct x86_instruction decode_instruction(struct elf_file *file, uint64_t address);
/* The same from a copy of some code. Outside that, it is a trap. */
struct x86_instruction decode_copied(const struct stack_segment *code, uint64_t address);
