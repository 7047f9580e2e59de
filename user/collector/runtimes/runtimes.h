/*
 * The processes that generate code, and the runtimes in each. This is the collector's side of
 * runtime/runtime.h: it recognises runtimes in the mappings, runs their readings on a pool, and
 * asks them about each frame of generated code.
 */
#pragma once

#include "collector/context/context.h"
#include "runtime/runtime.h"

struct runtimes {
	struct context *context;
	const struct spaces *spaces;
	const struct runtime *const *table;
	struct runtime_host host;
	void *shared[RUNTIMES_MAX]; /* each runtime's own, in the order of `table` */
	struct map processes;	    /* by address space */
	uint64_t polled_at;
};

/* `table` ends with NULL, as runtime_table does. */
PART runtimes_init(struct runtimes *runtimes, struct context *context, const struct spaces *spaces,
		   const struct runtime *const *table);

/*
 * Sets `step->frame` for the frame that the walk has come to. If `unwinds`, it also takes the walk
 * on to the caller. Returns 0, -ENOMEM, or MUST_WAIT with the walk left as it was.
 */
int runtimes_step(struct runtimes *runtimes, struct runtime_step *step, bool unwinds,
		  struct waiter *waiter);

/* Whether naming has been tried for the generated frames of a sample taken at `time`. */
bool runtimes_have_named(const struct runtimes *runtimes, uint64_t space, uint64_t time);
/* The same for all processes and a request that began to wait at `time`. Starts due readings. */
bool runtimes_catch_up(struct runtimes *runtimes, uint64_t time);
