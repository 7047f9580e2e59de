/*
 * The code that has been read from one process, by address.
 *
 * Most code stays for the life of the process. But dynamic methods and collectible assemblies are
 * freed, and other code takes their place. Such code is trusted only for the time between two
 * readings that both found it.
 */
#pragma once

#include "base/vec.h"
#include "runtime/dotnet/block.h"

struct block_entry {
	uint64_t start;
	struct code_block *block;
};

/* It owns its blocks. A zeroed one is empty. */
struct blocks {
	VEC(struct block_entry) entries; /* sorted and apart, except in what a reading has found */
	size_t bytes;
};

void blocks_deinit(struct blocks *blocks);
/* For a reading's findings, in any order. Takes the block over, also on failure. It may be NULL. */
bool blocks_append(struct blocks *found, struct code_block *block);
/* Takes over what a reading found between two times. Returns 0 or -ENOMEM. */
int blocks_merge(struct blocks *blocks, struct blocks *found, uint64_t began, uint64_t ended);
struct code_block *blocks_at(const struct blocks *blocks, uint64_t address);

/* Whether the block is known to have been in its place at that time. */
static inline bool block_held_at(const struct code_block *block, uint64_t time)
{
	return !block->may_be_freed ||
	       (!block->seen.needed && block->seen.first <= time && time <= block->seen.last);
}
