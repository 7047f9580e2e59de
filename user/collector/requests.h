/*
 * What the public API asks of the pipeline's thread. Each call blocks until its request is done,
 * except request_snapshot().
 */
#pragma once

#include "collector/pipeline/pipeline.h"

/* Waits until the processes that exist already are known, and then starts sampling. */
int request_start(struct pipeline *pipeline, struct bd_error *error);

/* The three steps of stopping. The first comes after sampling, while the rings are still drained.
 */
void request_close_waits(struct pipeline *pipeline);
/* Comes after the last drain. It finishes every sample, and closes the ledgers. */
void request_stop(struct pipeline *pipeline, uint64_t time);
/* Detaches from the kernel, which can take some tenths of a second. */
void request_detach(struct pipeline *pipeline);

void request_set_outcome(struct pipeline *pipeline, const struct bd_outcome *outcome);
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
