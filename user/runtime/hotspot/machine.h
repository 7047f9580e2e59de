/*
 * What following HotSpot's generated code needs to know of the processor: how instructions move
 * values, and the JVM's conventions. Each architecture implements it in its own folder.
 */
#pragma once

#include <stdbool.h>

#include "unwind/abi.h"

#define WORD 8
#define NO_BASE 0xff
#define MOVES_MAX 4
#define CALL_ALIGNMENT 16

enum move_kind {
	MOVE_SET,   /* `reg` = `base` + `offset`; with NO_BASE, anything */
	MOVE_LOAD,  /* `reg` = the word at `base` + `offset` */
	MOVE_STORE, /* that word = `reg`, which may be NO_BASE */
	MOVE_ALIGN, /* `reg` = `base`, rounded down to CALL_ALIGNMENT */
};

enum code_flow {
	CODE_GOES_ON,
	CODE_CALLS,
	CODE_BRANCHES, /* perhaps to `target` */
	CODE_JUMPS,    /* to `target` */
	CODE_LEAVES,   /* a return, a computed jump or a trap */
};

struct machine_instruction {
	uint8_t size; /* never 0 */
	uint8_t flow;
	uint8_t move_count;
	uint64_t target;
	struct machine_move {
		uint8_t kind, reg, base;
		int32_t offset;
	} moves[MOVES_MAX];
};

/* The registers and the slots of a JVM's interpreter. Slots count from its frame pointer. */
struct jvm_conventions {
	uint8_t sender_sp, method, bcp, exception_pc;
	int16_t bcp_slot;
};

#define SENDER_SP_SLOT (-1 * WORD)
#define METHOD_SLOT (-3 * WORD)
/* The pointer to the ConstantPoolCache lies this far above the bytecode pointer. */
#define CACHE_ABOVE_BCP (2 * WORD)

struct jvm_conventions machine_conventions(unsigned int release);

/* Outside `code`, an instruction leaves. */
struct machine_instruction machine_decode(const struct stack_segment *code, uint64_t address);
/* Whether the code there begins with MacroAssembler::enter(), which makes a frame record. */
bool machine_enters(const struct stack_segment *code, uint64_t address);
/* Undoes the jump that has been written over the verified entry of a method that is not entrant. */
void machine_restore_entry(uint8_t *entry, size_t size);

static inline void add_move(struct machine_instruction *instruction, enum move_kind kind,
			    uint8_t reg, uint8_t base, int64_t offset)
{
	instruction->moves[instruction->move_count++] = (struct machine_move){
		kind, reg, offset == (int32_t)offset ? base : NO_BASE, (int32_t)offset};
}
