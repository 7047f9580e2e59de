/* What the public API asks of the pipeline's thread. Each call but one blocks until it is done. */
#pragma once

#include "collector/pipeline/pipeline.h"

/* Waits for the processes that are there already to be known, then starts sampling. */
int request_start(struct pipeline *pipeline, struct bd_error *error);
/* After sampling has stopped, while the rings are still being drained. */
void request_close_waits(struct pipeline *pipeline);
/* After the last drain. Finishes every sample, and closes the ledgers. */
void request_stop(struct pipeline *pipeline, uint64_t time);
/* After that. Lets the kernel go, which can take some tenths of a second. */
void request_detach(struct pipeline *pipeline);
void request_set_outcome(struct pipeline *pipeline, const struct bd_outcome *outcome);
/* A named copy of the samples from `from` to `time`. The watermark must be on its way there. */
int request_snapshot(struct pipeline *pipeline, uint64_t from, uint64_t time,
		     struct bd_profile **profile);

struct pending_snapshot;

/* The same without waiting. The mailbox's descriptor tells when it is ready. NULL without memory.
 */
struct pending_snapshot *request_begin_snapshot(struct pipeline *pipeline, uint64_t from,
						uint64_t time);
bool pending_snapshot_is_ready(const struct pending_snapshot *pending);
/* Frees it, once it is ready or its pipeline has been destroyed (NULL). NULL if there is no
 * profile. */
struct bd_profile *pending_snapshot_end(struct pending_snapshot *pending,
					struct pipeline *pipeline);

int request_finish_recording(struct pipeline *pipeline, const struct bd_profile *named);
