/* What the public API asks of the pipeline's thread. Each call blocks until it is done. */
#pragma once

#include "collector/pipeline.h"

/* Waits for the processes that are there already to be known, then starts sampling. */
int request_start(struct pipeline *pipeline, struct bd_error *error);
/* After the last drain. Finishes every sample, closes the ledgers, and lets the kernel go. */
void request_stop(struct pipeline *pipeline, uint64_t time);
/* A named copy of the samples from `from` to `time`. The watermark must be on its way there. */
int request_snapshot(struct pipeline *pipeline, uint64_t from, uint64_t time,
		     struct bd_profile **profile);
int request_finish_recording(struct pipeline *pipeline, const struct bd_profile *named);
