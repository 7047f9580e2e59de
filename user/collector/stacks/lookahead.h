/*
 * Takes records from the merge a little before the pipeline needs them, to prepare the samples.
 *
 * It always has the CPU prefetch what the next samples will need. With thousands of processes, a
 * sample would otherwise spend most of its time waiting for memory.
 *
 * On a host that is too large for one thread, it also has unwind workers begin the walks of a whole
 * batch. They only read, while the pipeline's thread works among them and changes nothing. The
 * records are then handled in order as usual, and each walk goes on from where its worker stopped.
 */
#pragma once

#include "collector/stacks/user_walk.h"
#include "collector/tasks/tasks.h"
#include "merge/merge.h"

struct lookahead_slot;

struct lookahead {
	struct context *context;
	struct merge *merge;
	const struct spaces *spaces;
	struct module_cache *modules;
	const struct tasks *tasks;
	uint64_t full_rate;

	struct thread_pool *workers;  /* NULL if one thread is enough */
	struct lookahead_slot *slots; /* a ring */
	size_t size;		      /* of the ring, a power of two */
	size_t taken, given;	      /* how many records have entered the ring, and left it */
	const struct lookahead_slot *current; /* NULL between rounds */
};

/* `full_rate` is the host's samples a second if every CPU is busy, and decides on the workers. */
PART lookahead_init(struct lookahead *ahead, struct context *context, struct merge *merge,
		    const struct spaces *spaces, struct module_cache *modules,
		    const struct tasks *tasks, uint64_t full_rate);

/* Like merge_release(). It must be called until it returns NULL. */
struct record *lookahead_next(struct lookahead *ahead, bool *late);
/* Returns the walk that a worker began for the current record, if it holds for `view`, or NULL. */
const struct user_walk *lookahead_walk(const struct lookahead *ahead, const struct record *sample,
				       const struct space_view *view);
