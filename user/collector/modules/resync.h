/*
 * Takes a census at the start, whenever an address space needs reading from /proc, and now and
 * then to find what has ended unseen.
 */
#pragma once

#include "collector/modules/interpreters.h"
#include "collector/tasks/cgroups.h"
#include "process/spaces.h"

struct repairs {
	struct workshop *shop;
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

/* MUST_WAIT if a census may yet mend the view of a sample's address space, or else 0. */
int repairs_await(struct repairs *repairs, const struct record *sample, uint64_t waiting_since,
		  struct waiter *waiter);
/* A sample was taken outside every known mapping of a space that seemed complete. */
void repairs_doubt(struct repairs *repairs, const struct record *sample);

/* Whether no census is wanted or running, or one is stuck. */
bool repairs_are_settled(const struct repairs *repairs);
/* Starts a census if one is due. `urgent` does not wait for the pause between two. */
void repairs_poll(struct repairs *repairs, bool urgent);
