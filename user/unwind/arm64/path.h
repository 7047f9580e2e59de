/* Follows one path through arm64 code, and tracks each register in terms of the path's start. */
#pragma once

#include "unwind/arm64/instructions.h"

#define STORES_MAX 32

enum origin {
	ORIGIN_UNKNOWN,
	ORIGIN_CONSTANT, /* `offset` */
	ORIGIN_REGISTER, /* what `base` held at the beginning, plus `offset` */
	ORIGIN_MEMORY,	 /* the word that lay at that address */
};

struct symbolic {
	uint8_t origin, base;
	int32_t offset;
};

struct arm64_path {
	uint64_t address; /* of the next instruction */
	struct symbolic registers[REGISTER_PC];
	/* What it has put on the stack from preserved registers and the link register. */
	struct store {
		struct symbolic place, value;
	} stores[STORES_MAX];
	uint8_t store_count;
	bool overflowed; /* a store was not noted, so nothing here can be trusted */
};

void path_begin(struct arm64_path *path, uint64_t address);
/* Applies an instruction, and moves to the one after it. A call is taken to have returned. */
void path_step(struct arm64_path *path, const struct arm64_instruction *instruction);

/* Where the path has stored what a register held at its beginning, or NULL. */
const struct symbolic *path_saved(const struct arm64_path *path, unsigned int number);

static inline bool value_counts_from(struct symbolic value, unsigned int base)
{
	return value.origin == ORIGIN_REGISTER && value.base == base;
}

static inline bool value_is_untouched(struct symbolic value, unsigned int number)
{
	return value_counts_from(value, number) && !value.offset;
}
