/*
 * Downloads one debug file at a time, on a thread that can be abandoned. That is needed because
 * elfutils' client does not call back while no server answers, and curl waits for a name server
 * even when it is told to stop.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/pool.h"

#define CLIENT_LIBRARY "libdebuginfod.so.1"

/* A job for a pool, which may be submitted again once it has run. */
struct debuginfod_transfer {
	struct job job;
	bool has_cache;
	char *build_id;
	int fd; /* what a run gives, to be taken: a descriptor, or a negative errno */

	/* These may be used while it runs. */
	atomic_bool cancelled, has_progress;
	atomic_long bytes, total;
};

/* NULL if the client cannot be loaded. The job's `destroy` frees it. */
struct debuginfod_transfer *transfer_create(const char *urls);
/* Call this before each run. Returns 0 or -ENOMEM. */
int transfer_prepare(struct debuginfod_transfer *transfer, const char *build_id);
/* For the thread that downloads. A result other than 0 means that it should stop. */
int transfer_report_progress(struct debuginfod_transfer *transfer, long bytes, long total);
