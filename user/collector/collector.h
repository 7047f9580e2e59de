/*
 * The collector behind backdraft.h. Its public functions are in collector.c, changes.c and
 * snapshots.c, each beside the step that it has the pipeline's thread take (see pipeline_run()).
 */
#pragma once

#include "collector/pipeline/capture_thread.h"

enum phase {
	PHASE_PLANNING,
	PHASE_ATTACHED,
	PHASE_RUNNING,
	PHASE_STOPPED,
	PHASE_FAILED,
};

/* The progress of a request that needs all samples up to `time` in the profile, and named. */
struct catch_up {
	uint64_t time;
	uint64_t complete_at; /* when the last of those samples arrived, or 0 */
	size_t frame_count;   /* the profile's number of frames at `complete_at` */
};

/* A request for a named copy of the samples from `from` to `until.time`. */
struct snapshot {
	uint64_t from;
	struct catch_up until;
	bool has_end;		    /* `until.time` no longer moves */
	struct bd_profile *profile; /* once it is ready; NULL without memory */
	atomic_bool ready;
};

struct bd_collector {
	enum phase phase;
	struct pipeline_inputs inputs;
	struct pipeline *pipeline;
	struct capture_thread capture_thread;
	bool is_recording;
	bool has_pending; /* a snapshot has been begun, and not taken yet */
	struct snapshot pending;
};

static inline int expect_started(const struct bd_collector *collector, struct bd_error *error)
{
	return collector->pipeline ? 0 : fail(error, -EINVAL, "the collector has not been started");
}
