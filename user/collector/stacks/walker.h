/*
 * Takes each sample from the merge to the profile: labels it, unwinds it, and drops its copy of
 * the stack. A sample that needs a job's result waits, and goes on from where it stopped.
 */
#pragma once

#include "collector/delivery/live.h"
#include "collector/modules/cache.h"
#include "collector/modules/resync.h"
#include "collector/stacks/kernel_frames.h"
#include "collector/stacks/unwind_workers.h"
#include "collector/stacks/waits.h"
#include "collector/tasks/tasks.h"
#include "event/free_list.h"
#include "runtime/functions.h"

struct walk;

struct walker {
	struct context *context;
	struct spaces *spaces;
	struct resync *resync;
	struct module_cache *modules;
	struct kernel_frames *kernel;
	struct tasks *tasks;
	struct waits *waits;
	struct live *live;
	bool keep_interpreter;
	/* Past this, samples wait no longer for a file, and are cut and counted instead. */
	size_t waiting_bytes_max;

	struct walk *oldest, *newest; /* all that are unfinished, as they left the merge */
	size_t waiting_bytes;
	const struct unwound_sample *unwound; /* the record whose turn it is, or NULL */
	struct walk *spare;
	struct free_cache spent; /* the finished samples' memory */
	struct functions functions;
	uint64_t stacks[BD_CUT_SLOTS]; /* how many have been finished, by enum bd_cut */
};

void walker_deinit(struct walker *walker);

/* Takes `sample` over. */
void walker_add(struct walker *walker, struct record *sample);
/* Goes on with the samples that have been woken. */
void walker_resume(struct walker *walker);
/* Whether a sample from before `time` is unfinished. */
bool walker_is_behind(const struct walker *walker, uint64_t time);
void walker_remap(struct walker *walker, struct selection *selection);
