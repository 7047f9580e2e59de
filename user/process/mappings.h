/*
 * The executable mappings of one address space. Nothing is ever unmapped: a newer mapping replaces
 * what it overlaps. Tables are shared and copied on write, so a fork costs nothing, and a sample
 * that waits keeps the table as it was. NULL is the empty table.
 */
#pragma once

#include "binary/binary.h"

struct mapping {
	uint64_t start, end, offset;
	uint64_t version;      /* the first version of the address space that has it */
	struct binary *binary; /* NULL where no file backs it, unless it may be moved text */
	bool is_shared;	       /* it was mapped with MAP_SHARED */
};

struct mappings {
	size_t users;
	size_t count, capacity;
	struct mapping items[]; /* sorted by address, and never overlapping */
};

/* Fails only with -ENOMEM. */
int mapping_of_record(struct binaries *binaries, const struct record *record, uint64_t version,
		      struct mapping *mapping);

struct mappings *mappings_share(struct mappings *table);
void mappings_release(struct mappings *table);

/* If the anonymous `memory` is about to replace a file's text, marks it as a possible copy. */
int mappings_suspect_move(const struct mappings *table, struct binaries *binaries,
			  struct mapping *memory);

/* May replace `*table`, which is unchanged on failure. */
int mappings_insert(struct mappings **table, const struct mapping *mapping);
/* Inserts those of `source` whose version lies from `first` to `last`. */
int mappings_insert_versions(struct mappings **table, const struct mappings *source, uint64_t first,
			     uint64_t last);
const struct mapping *mappings_find(const struct mappings *table, uint64_t address);
