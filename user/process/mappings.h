/*
 * The executable mappings of one address space. Nothing is ever unmapped: a newer mapping replaces
 * what it overlaps. A table is a B-tree whose nodes never change and are shared, so a fork costs
 * nothing, and a sample that waits keeps the table as it was. NULL is the empty table.
 */
#pragma once

#include "binary/binary.h"

struct mappings;

struct mapping {
	uint64_t start, end, offset;
	uint64_t version; /* the first version of the address space that has it */
	union {
		struct binary *binary;	  /* NULL without a file, unless it may be moved text */
		struct mappings *subtree; /* only within the tree: see mappings.c */
	};
	bool is_shared; /* it was mapped with MAP_SHARED */
};

/* Fails only with -ENOMEM. */
int mapping_of_record(struct binaries *binaries, const struct record *record, uint64_t version,
		      struct mapping *mapping);

struct mappings *mappings_share(struct mappings *table);
void mappings_release(struct mappings *table);

/* If the anonymous `memory` is about to replace a file's text, marks it as a possible copy. */
int mappings_suspect_move(const struct mappings *table, struct binaries *binaries,
			  struct mapping *memory);

/* Replaces `*table`, which is unchanged on failure. */
int mappings_insert(struct mappings **table, const struct mapping *mapping);
/* Inserts those of `source` whose version lies from `first` to `last`. */
int mappings_insert_versions(struct mappings **table, const struct mappings *source, uint64_t first,
			     uint64_t last);

const struct mapping *mappings_find(const struct mappings *table, uint64_t address);
/* The first mapping that ends after `address`, or NULL. */
const struct mapping *mappings_from(const struct mappings *table, uint64_t address);
/* The highest version among the mappings, or 0. */
uint64_t mappings_newest(const struct mappings *table);

/* In order of address. NOLINTBEGIN(bugprone-macro-parentheses) */
#define mappings_for_each(item, table)                                                             \
	for (const struct mapping *item = mappings_from(table, 0); item;                           \
	     item = mappings_from(table, item->end))
/* NOLINTEND(bugprone-macro-parentheses) */
