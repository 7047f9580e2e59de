/*
 * Takes each sample from the merge to the profile. It finds the sample's mappings, its kernel
 * frames, its task and its user frames, stores the stack, and drops the copy of the stack's memory.
 * A sample that needs a job's result waits, and later goes on from where it stopped.
 */
#pragma once

#include <sys/queue.h>

#include "collector/delivery/live.h"
#include "collector/memory/heap.h"
#include "collector/modules/resync.h"
#include "collector/stacks/kernel_frames.h"
#include "collector/stacks/lookahead.h"
#include "collector/stacks/waits.h"
#include "collector/tasks/tasks.h"
#include "event/free_list.h"

#define OUTER_FRAME_SLOTS 256

struct sample_walk;

struct walker {
	struct context *context;
	const struct lookahead *ahead;
	struct spaces *spaces;
	struct resync *resync;
	struct module_cache *modules;
	struct runtimes *runtimes;
	struct kernel_frames *kernel;
	struct tasks *tasks;
	struct waits *waits;
	struct heaps *heaps;
	struct live *live;
	/* Past this, samples do not wait for files. Their stacks are cut and counted instead. */
	size_t waiting_bytes_max;

	TAILQ_HEAD(, sample_walk) unfinished; /* in the order in which they left the merge */
	size_t waiting_bytes;
	struct sample_walk *spare;     /* a finished walk, whose memory the next one reuses */
	struct free_cache spent;       /* the finished samples' memory */
	uint64_t stacks[BD_CUT_SLOTS]; /* how many have been finished, by enum bd_cut */
	struct outer_frames outer[OUTER_FRAME_SLOTS]; /* by CPU */
};

PART walker_init(struct walker *walker, struct context *context, const struct lookahead *ahead,
		 struct spaces *spaces, struct resync *resync, struct module_cache *modules,
		 struct runtimes *runtimes, struct kernel_frames *kernel, struct tasks *tasks,
		 struct waits *waits, struct heaps *heaps, struct live *live);

/* Takes `sample` over. */
void walker_add(struct walker *walker, struct record *sample);
/* Goes on with the samples that have been woken. */
void walker_resume(struct walker *walker);
/* Whether few samples are waiting. If not, a source that can hold samples back should do so. */
bool walker_has_room(const struct walker *walker);
/* Whether a sample from before `time` is unfinished. */
bool walker_is_behind(const struct walker *walker, uint64_t time);
