/*
 * Downloads one debug file at a time, on a thread that can be abandoned. That is needed because
 * elfutils' client does not call back while no server answers, and curl waits for a name server
 * even when it is told to stop.
 */
#pragma once

#include <limits.h>
#include <stdatomic.h>

#include "base/pool.h"
#include "binary/elf_file.h"

#define CLIENT_LIBRARY "libdebuginfod.so.1"

enum artifact {
	ARTIFACT_DEBUGINFO,
	/* These two come only from the servers in $DEBUGINFOD_URLS. */
	ARTIFACT_EXECUTABLE,
	ARTIFACT_SOURCE,
};

/* A job for a pool, which may be submitted again once it has run. */
struct debuginfod_transfer {
	struct job job;
	bool has_cache;
	char build_id[2 * BUILD_ID_MAX + 1];
	enum artifact artifact;
	char source[PATH_MAX];
	int fd; /* what a run gives, to be taken: a descriptor, or a negative errno */

	/* These may be used while it runs. */
	atomic_bool cancelled, has_progress;
	atomic_long bytes, total;
};

/* NULL if the client cannot be loaded. The job's `destroy` frees it. */
struct debuginfod_transfer *transfer_create(const char *urls);
/* Call this before each run. `source` is the path of an ARTIFACT_SOURCE, and otherwise "". */
void transfer_prepare(struct debuginfod_transfer *transfer, const char *build_id,
		      enum artifact artifact, const char *source);
/* For the thread that downloads. A result other than 0 means that it should stop. */
int transfer_report_progress(struct debuginfod_transfer *transfer, long bytes, long total);
/*
 * Asks the servers in `urls`, which are separated by spaces, in turn. `library` is a handle of
 * libcurl, or of a library that is linked with it. Returns a descriptor for the debug file, -ENOENT
 * if no server has it, or another negative errno.
 */
int servers_fetch(void *library, const char *urls, struct debuginfod_transfer *job);
