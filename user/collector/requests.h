/* What the public API asks of the pipeline's thread. pipeline_run() takes the steps. */
#pragma once

#include "collector/pipeline/pipeline.h"

/* Waits until the existing processes are known, and starts sampling. Takes a struct bd_error. */
request_step_fn step_start;

/* Stopping has three steps. The first comes after sampling, while the rings are still drained. */
request_step_fn step_close_waits;
/* Finishes every sample after the last drain. Takes the uint64_t time at which sampling ended. */
request_step_fn step_stop;
/* Detaches from the kernel, which can take some tenths of a second. */
request_step_fn step_detach;

/* Takes a struct bd_outcome. */
request_step_fn step_set_outcome;

/* Blocks until the recording is complete. `named` may be NULL. */
int request_finish_recording(struct pipeline *pipeline, const struct bd_profile *named);

struct snapshot;

/*
 * Asks for a named copy of the samples from `from` to `time`, which the watermark must be about to
 * pass. The mailbox's descriptor becomes readable when it is ready. Returns NULL without memory.
 */
struct snapshot *request_snapshot(struct pipeline *pipeline, uint64_t from, uint64_t time);
bool snapshot_is_ready(const struct snapshot *snapshot);
/*
 * Waits for the snapshot, frees it and returns its profile, or NULL without memory. `pipeline` is
 * NULL if it has been destroyed.
 */
struct bd_profile *snapshot_end(struct snapshot *snapshot, struct pipeline *pipeline);
