/*
 * Unwinds one sample's user stack into frames of the profile. For each frame it finds the mapping,
 * has the module cache give the frame and its unwind rule, and takes one step of the unwinder.
 *
 * A walk can stop at any frame and go on later, even on another thread. So the unwind workers and
 * the pipeline's thread run the same loop: a worker goes as far as the cache reaches, and the
 * pipeline's thread does the rest.
 */
#pragma once

#include "collector/modules/cache.h"
#include "collector/runtimes/runtimes.h"
#include "collector/stacks/outer_frames.h"
#include "runtime/interleave.h"

/* Its memory is reused from one sample to the next. A zeroed one is ready for user_walk_begin(). */
struct user_walk {
	const struct record *sample;
	VEC(uint32_t) frames;		 /* innermost first */
	VEC(struct native_place) places; /* one for each frame, if there are interpreted ones too */
	enum bd_cut cut;
	bool is_finished;
	bool pc_is_unmapped; /* the sample's own pc lies in no mapping, though none was lost */
	struct unwind_walk unwind;
	outer_frame_list trail; /* the latest frames, as far back as they could be reused */
};

void user_walk_begin(struct user_walk *walk, const struct record *sample);
void user_walk_deinit(struct user_walk *walk);

/*
 * Goes on until it needs more than the cache holds, or has `depth` frames. It changes nothing but
 * the walk, so several threads may call it while the pipeline's thread changes nothing either.
 */
void user_walk_cached(struct user_walk *walk, const struct space_view *view,
		      struct module_cache *modules, size_t depth);
/* Brings a walk that has just begun as far as `other`, of the same sample. Returns 0 or -ENOMEM. */
int user_walk_catch_up(struct user_walk *walk, const struct user_walk *other);
/* Goes on to the end, or cuts the stack at `depth` frames. Returns 0, MUST_WAIT or -ENOMEM. */
int user_walk_finish(struct user_walk *walk, const struct space_view *view,
		     struct module_cache *modules, struct runtimes *runtimes,
		     struct outer_frames *outer, size_t depth, struct waiter *waiter);
