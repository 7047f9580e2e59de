/*
 * Takes a process scan at the start, whenever an address space needs reading from /proc, and now
 * and then to find what has ended unseen.
 */
#pragma once

#include "collector/modules/interpreters.h"
#include "collector/tasks/cgroups.h"
#include "process/spaces.h"

struct resync {
	struct context *context;
	struct spaces *spaces;
	struct binaries *binaries;
	struct interpreters *interpreters;
	struct cgroups *cgroups;
	bool wanted, closed;
	bool last_failed;
	uint64_t running_since; /* 0 without a job */
	uint64_t last_start, not_before;
	struct wait_queue waiters;
};

/* The first process scan is due at once. */
void resync_init(struct resync *resync, struct context *context, struct spaces *spaces,
		 struct binaries *binaries, struct interpreters *interpreters,
		 struct cgroups *cgroups);

/* Asks for a process scan as soon as the pause after the last one is over. */
static inline void resync_request(struct resync *resync)
{
	resync->wanted = true;
}

/* MUST_WAIT if a process scan may yet mend the view of a sample's address space, or else 0. */
int resync_await(struct resync *resync, const struct record *sample, uint64_t waiting_since,
		 struct waiter *waiter);
/* A sample was taken outside every known mapping of a space that seemed complete. */
void resync_doubt(struct resync *resync, const struct record *sample);

/* Whether no process scan is wanted or running, or one is stuck. */
bool resync_is_settled(const struct resync *resync);
/* Starts a process scan if one is due. `urgent` does not wait for the pause between two. */
void resync_poll(struct resync *resync, bool urgent);
