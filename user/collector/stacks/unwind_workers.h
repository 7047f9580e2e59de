/*
 * On a host too large for one thread, several unwind a batch of samples ahead of their turns.
 * They only read, while the pipeline's own state stands still, and give up on any sample that is
 * not plainly whole. Each record then takes its turn as ever, with the frames that were found.
 */
#pragma once

#include "base/thread_pool.h"
#include "collector/modules/cache.h"
#include "collector/tasks/tasks.h"
#include "merge/merge.h"

#define UNWOUND_DEPTH_MAX 120

struct unwound_sample {
	struct record *record;
	bool late;
	uint32_t depth; /* 0 if it was given up */
	/* The frames hold if the sample's view, at its turn, still has these. */
	const struct mappings *mappings;
	uint64_t oldest;
	uint32_t frames[UNWOUND_DEPTH_MAX];
};

/* Zeroed, but for the first three. Without a thread pool it is not to be used. */
struct unwind_workers {
	const struct spaces *spaces;
	const struct module_cache *modules;
	const struct tasks *tasks;

	struct thread_pool *pool;
	struct unwound_sample *batch;
	size_t count, given;
};

/* Starts as many threads as so many samples a second need, which may be none. */
int unwind_workers_init(struct unwind_workers *workers, uint64_t full_rate);
void unwind_workers_deinit(struct unwind_workers *workers);

/* As merge_release(), and to be run to its end. The result lasts until the next call. */
const struct unwound_sample *unwind_workers_next(struct unwind_workers *workers,
						 struct merge *merge, uint64_t watermark);
