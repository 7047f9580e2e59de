/*
 * Adds samples to a profile, and sums those that have the same step of time, task, stack and event
 * into one row. Steps begin at multiples of their length. A row has lost its samples' times and
 * CPUs, but no weight.
 */
#pragma once

#include "profile/selection.h"

struct rollup {
	struct bd_profile *profile; /* owned */
	uint64_t step;		    /* 0 while each sample is kept as it is */
	/* Past this many rows, steps get longer and tasks are folded. 0 for no limit. */
	size_t row_limit;
	enum task_folding folding;
	struct hash_index index;
};

void rollup_deinit(struct rollup *rollup);

/*
 * These three return 0 or -ENOMEM. A sample's task has been through rollup_fold_task(). Tasks get
 * new indexes whenever `folding` changes, and in rollup_rewrite_tasks().
 */
int rollup_add(struct rollup *rollup, const struct profile_sample *sample);
int rollup_fold(struct rollup *rollup, enum task_folding folding);
int rollup_rewrite_tasks(struct rollup *rollup, task_adapter_fn *adapt, void *context);

/* Each step is a multiple of all shorter ones, so a row never has to be split. */
uint64_t rollup_next_step(uint64_t step);

/* Takes from a task whatever the present folding does not keep. */
void rollup_fold_task(const struct rollup *rollup, struct profile_task *task);

/* Puts the rows in order of time. Nothing can be added afterwards. */
void rollup_finish(struct rollup *rollup);
