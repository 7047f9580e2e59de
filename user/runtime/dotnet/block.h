/* A method or a run of stubs, as it was read from a process. */
#pragma once

#include "runtime/dotnet/code.h"
#include "runtime/reader.h"

#define BLOCK_FUNCTIONS_MAX 1024

/* One allocation. */
struct code_block {
	uint64_t start, end;
	size_t bytes;
	const char *name;  /* or NULL */
	uint64_t identity; /* a hash of whatever tells it from other code in the same place */
	bool may_be_freed;
	uint64_t mapping_version; /* unless 0, it is known only for this version of its mapping */
	/* runtime/dotnet/blocks.h keeps these, for code that may be freed. */
	struct sightings {
		uint64_t first, last, counted;
		unsigned int needed, replacements;
		bool is_gone;
	} seen;
	const uint8_t *infos;
	size_t function_count;		     /* 0 for stubs */
	struct runtime_function functions[]; /* counted from `start`, and within `infos` */
};

/* These return NULL without memory, or if what they read is malformed. `name` may be NULL. */
struct code_block *block_of_stubs(uint64_t start, uint64_t end, const char *name);
/* Reads the `count` entries at `table`, whose addresses count from `base`. */
struct code_block *block_of_method(struct runtime_reader *reader, uint64_t base, uint64_t table,
				   size_t count, const char *name);

/* False if the address lies between two of its functions. */
bool block_find(const struct code_block *block, uint64_t address, struct managed_code *code);
