/* Reads arm64 instructions, and tells where each leads. */
#pragma once

#include "binary/elf_file.h"
#include "unwind/abi.h"

#define INSTRUCTION_BYTES 4
#define NOP 0xd503201f
#define SVC 0xd4000001
#define RET 0xd65f03c0

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH, /* to `target`, or on to the next */
	FLOW_JUMP,   /* to `target` */
	FLOW_INDIRECT,
	FLOW_RETURN, /* this and FLOW_INDIRECT go to the address in `reg` */
	FLOW_STOP,
};

struct arm64_instruction {
	uint32_t word;
	enum flow flow;
	uint8_t reg;
	uint64_t target;
};

/* 0, which is no instruction, outside the file's code. */
uint32_t instruction_word(struct elf_file *file, uint64_t address);
struct arm64_instruction instruction_at(struct elf_file *file, uint64_t address);
/* The same for a word that has been read from `address`. */
struct arm64_instruction instruction_of(uint32_t word, uint64_t address);

static inline uint32_t field(uint32_t word, unsigned int lowest, unsigned int bits)
{
	return word >> lowest & ((1U << bits) - 1);
}

static inline int64_t signed_field(uint32_t word, unsigned int lowest, unsigned int bits)
{
	int64_t sign = 1LL << (bits - 1);

	return (field(word, lowest, bits) ^ sign) - sign;
}

/* nop, bti, and the instructions that sign and check the link register. */
static inline bool is_hint(uint32_t word)
{
	return (word & 0xfffff01f) == NOP;
}
