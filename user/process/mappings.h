/*
 * The executable mappings of one address space. Nothing is ever unmapped: a newer mapping replaces
 * what it overlaps. Tables are shared and copied on write, so a fork costs nothing, and a sample
 * that waits keeps the table as it was. NULL is the empty table.
 */
#pragma once

#include "binary/binary.h"

struct mapping {
	uint64_t start, end, offset;
	uint64_t version;      /* of the address space, from which on it is true */
	struct binary *binary; /* NULL where no file backs it, unless it may be moved text */
};

struct mappings {
	size_t users;
	size_t count, capacity;
	struct mapping items[]; /* in order, and apart */
};

/* Fails only with -ENOMEM. */
int mapping_of_record(struct binaries *binaries, const struct record *record, uint64_t version,
		      struct mapping *mapping);

struct mappings *mappings_share(struct mappings *table);
void mappings_release(struct mappings *table);

/* For memory that is about to be inserted: if it replaces a file's text, it may be a copy of it. */
int mappings_suspect_move(const struct mappings *table, struct binaries *binaries,
			  struct mapping *memory);

/* May replace `*table`. On failure it is unchanged. */
int mappings_insert(struct mappings **table, const struct mapping *mapping);
/* Inserts those of `source` whose version lies from `first` to `last`. */
int mappings_insert_versions(struct mappings **table, const struct mappings *source, uint64_t first,
			     uint64_t last);
const struct mapping *mappings_find(const struct mappings *table, uint64_t address);
