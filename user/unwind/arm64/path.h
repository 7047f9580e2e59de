/* One way through arm64 code: what each register holds, in terms of where the way began. */
#pragma once

#include "unwind/arm64/instructions.h"

#define STORES_MAX 32

enum origin {
	ORIGIN_UNKNOWN,
	ORIGIN_CONSTANT, /* `offset` */
	ORIGIN_REGISTER, /* what `base` held at the beginning, plus `offset` */
	ORIGIN_MEMORY,	 /* the word that lay at that address */
};

struct value {
	uint8_t origin, base;
	int32_t offset;
};

struct path {
	uint64_t address; /* of the next instruction */
	struct value registers[REGISTER_PC];
	/* What it has put on the stack from preserved registers and the link register. */
	struct store {
		struct value place, value;
	} stores[STORES_MAX];
	uint8_t store_count;
	bool overflowed; /* a store was not noted, so nothing here can be trusted */
};

void path_begin(struct path *path, uint64_t address);
/* Applies an instruction, and moves to the one after it. A call is taken to have returned. */
void path_step(struct path *path, const struct instruction *instruction);

/* Where the path has stored what a register held at its beginning, or NULL. */
const struct value *path_saved(const struct path *path, unsigned int number);

static inline bool value_counts_from(struct value value, unsigned int base)
{
	return value.origin == ORIGIN_REGISTER && value.base == base;
}

static inline bool value_is_untouched(struct value value, unsigned int number)
{
	return value_counts_from(value, number) && !value.offset;
}
