/*
 * Schedules process scans, which read the mappings of processes from /proc. One runs at the start,
 * one whenever an address space is incomplete, and one each minute to find unnoticed exits.
 */
#pragma once

#include "collector/memory/probing.h"
#include "collector/runtimes/interpreters.h"
#include "collector/tasks/cgroups.h"
#include "process/spaces.h"

struct resync {
	struct context *context;
	struct spaces *spaces;
	struct binaries *binaries;
	struct interpreters *interpreters;
	struct probing *probing;
	struct cgroups *cgroups;
	bool wanted, closed;
	bool last_failed;
	uint64_t running_since; /* 0 without a job */
	uint64_t last_start, not_before;
	struct wait_queue waiters;
};

/* The first process scan is due at once. */
PART resync_init(struct resync *resync, struct context *context, struct spaces *spaces,
		 struct binaries *binaries, struct interpreters *interpreters,
		 struct probing *probing, struct cgroups *cgroups);

/* Returns MUST_WAIT if a process scan may yet complete the sample's address space, or else 0. */
int resync_await(struct resync *resync, const struct record *sample, uint64_t waiting_since,
		 struct waiter *waiter);
/* Reports a sample that lay outside every mapping of an address space that seemed complete. */
void resync_report_unmapped(struct resync *resync, const struct record *sample);

/* Starts a process scan without the usual pause, unless one has begun since `time`. */
void resync_scan_now(struct resync *resync, uint64_t time);
