/*
 * Takes a walk from a frame of generated code to its caller. The frame pointer leads there only if
 * that very frame has set it. Otherwise it is a further caller's, and the walk would go on to the
 * thread's start without the frames in between. Where that may be so, the walk is cut.
 */
#pragma once

#include "collector/modules/cache.h"
#include "process/spaces.h"

struct generated_step {
	struct module_cache *modules;
	const struct record *sample;
	const struct space_view *view;
	struct waiter *waiter;
	struct unwind_walk *walk;
	bool moved; /* as unwind_step() returns it */
};

/* Returns 0, -ENOMEM, or MUST_WAIT with the walk left as it was. */
int generated_step_take(struct generated_step *step);
