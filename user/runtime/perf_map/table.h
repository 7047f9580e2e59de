/*
 * Records which function lay at which address of a process, and when. Entries are never removed.
 * From its time on, a later entry replaces those that it overlaps.
 */
#pragma once

#include "base/map.h"
#include "base/queue.h"

/* An entry that claims more is left out. */
#define JIT_CODE_BYTES_MAX (64ULL << 20)
/* A longer name is left out, and its code is unnamed. */
#define JIT_NAME_MAX 4095

struct jit_entry {
	struct jit_entry *next;
	uint64_t start, size;
	uint64_t earliest, latest; /* the code came to be there at some time between these */
	uint64_t moved_from;	   /* if not 0, it takes the name of the code that began there */
	size_t order;
	const char *name; /* stored after this entry, or after the one it was moved from */
};

/* Entries on their way to a table, in the order of their file. A zeroed one is empty. */
struct jit_batch {
	QUEUE(struct jit_entry);
};

/* `name` need not be terminated. Returns 0 or -ENOMEM. */
int jit_batch_add(struct jit_batch *batch, struct jit_entry entry, const char *name, size_t length);
void jit_batch_clear(struct jit_batch *batch);

/* A zeroed one is empty. */
struct jit_table {
	struct map buckets;
	uint32_t levels; /* a bit for each size of bucket in use */
	size_t count, bytes;
	int64_t excess_visits; /* entries visited while adding, beyond the allowance */
	/* Entries are missing from this time on, and any of them may have replaced any other. */
	bool is_truncated;
	uint64_t truncated_at;
};

/* Moves `batch` into the table, which is truncated at `bytes_max`. Returns 0 or -ENOMEM. */
int jit_table_add(struct jit_table *table, struct jit_batch *batch, size_t bytes_max);
void jit_table_truncate(struct jit_table *table, uint64_t time);
/* The one name that held from `first` to `last`, valid as long as the table; otherwise NULL. */
const char *jit_table_find(const struct jit_table *table, uint64_t address, uint64_t first,
			   uint64_t last);
/* Whether both tables list the same pieces of code at an address, whatever their names. */
bool jit_tables_agree(const struct jit_table *left, const struct jit_table *right,
		      uint64_t address);
void jit_table_deinit(struct jit_table *table);
