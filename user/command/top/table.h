/* Computes the rows that `backdraft top` lists, from a snapshot and the user's query. */
#pragma once

#include "analysis/breakdown.h"
#include "analysis/remarks.h"

/* A zeroed one has no profile yet. */
struct top_snapshot {
	struct bd_profile *profile;
	struct frame_names frame_names;
};

/* Takes the profile, even if it fails. Returns 0 or -ENOMEM. */
int top_snapshot_init(struct top_snapshot *snapshot, struct bd_profile *profile);
void top_snapshot_deinit(struct top_snapshot *snapshot);

enum top_list {
	TOP_FUNCTIONS,
	TOP_CALLERS,
	TOP_PROCESSES,
	TOP_CONTAINERS,
};

enum top_order {
	TOP_BY_SELF,
	TOP_BY_TOTAL,
	TOP_BY_NAME,
	TOP_ORDERS,
};

/* When the kernel is folded, its time counts for the user function that entered it. */
enum top_kernel {
	TOP_KERNEL_BY_EVENT, /* as frame_names_pass_kernel() says */
	TOP_KERNEL_SHOWN,
	TOP_KERNEL_FOLDED,
};

/* What a row stands for, in a form that outlasts its snapshot. An empty name means none. */
struct top_key {
	char name[STRING_MAX];
	uint32_t id; /* a function's frame name kind; a process's pid, or 0 for all of that name */
};

struct top_query {
	enum top_list list;
	enum top_order order;
	uint16_t event;
	enum top_kernel kernel;
	struct top_key callee, process, container;
	char search[64];
};

struct top_row {
	const char *name, *suffix, *file; /* the snapshot's */
	uint32_t id;			  /* as in struct top_key */
	struct share share;
	uint32_t processes;
	bool is_kernel, is_function;
	/* In the tree of callers: the branch points above, and a bit for each with more to come. */
	uint8_t depth;
	uint64_t open_forks;
	bool starts_branch;
};

struct top_table {
	VEC(struct top_row) rows;
	const struct profile_event *event;
	uint64_t span_ns;
	bool kernel_is_folded;
	struct remarks remarks; /* those that the line of the ledger does not cover */
	/* Of the samples that pass the filters. */
	uint64_t weight, unknown;
	struct bd_quality quality; /* by weight */
};

/* Replaces the table's contents. Returns 0 or -ENOMEM. */
int top_table_fill(struct top_table *table, const struct top_snapshot *snapshot,
		   const struct top_query *query);
void top_table_deinit(struct top_table *table);

struct top_key top_row_key(const struct top_row *row);

static inline bool top_row_has_key(const struct top_row *row, const struct top_key *key)
{
	return row->id == key->id && strcmp(row->name, key->name) == 0;
}
