/*
 * The cgroups that samples come from, with their containers' and pods' names. A cgroup whose name
 * matches a target becomes one here.
 */
#pragma once

#include "base/map.h"
#include "collector/context/context.h"
#include "collector/tasks/resolver.h"
#include "collector/tasks/targets.h"

struct cgroup {
	struct cgroup_identity identity;
	struct container_labels labels;
	uint64_t first_seen, last_seen;
	uint64_t next_lookup; /* UINT64_MAX once there is no more to find */
	uint64_t retrying_since, newest_space;
	unsigned int fresh_starts; /* of the retries */
	bool looked_up, in_job, is_target;
	char path[];
};

struct cgroups {
	struct context *context;
	const struct target_list *targets;
	struct resolver *resolver;     /* may be NULL */
	struct container_names *names; /* NULL while a job has it */
	uint64_t job_since;
	struct map by_identity;
	uint64_t next_lookup; /* the earliest of all */
	size_t new_count;     /* of those not looked up yet */
	uint64_t generation;  /* rises whenever a label changes */
	bool gained_target;   /* whose processes a process scan must find; the reader clears it */
	struct wait_queue waiters;
};

void cgroups_deinit(struct cgroups *cgroups);

/* For a RECORD_CGROUP, as soon as it arrives: the names vanish with the container. */
void cgroups_note(struct cgroups *cgroups, const struct record *record);
struct cgroup *cgroups_find(const struct cgroups *cgroups, struct cgroup_identity identity);
/* For a sample from that address space: MUST_WAIT if a lookup is to come first, or else 0. */
int cgroups_await(struct cgroups *cgroups, struct cgroup *cgroup, uint64_t space,
		  struct waiter *waiter);
/* Whether each has had its first lookup, or that is stuck. */
bool cgroups_are_settled(const struct cgroups *cgroups);

/* For when the list of targets has changed. */
void cgroups_match_again(struct cgroups *cgroups);
/* Stops following a cgroup, unless the list still has it, or a name of its. */
void cgroups_release_target(struct cgroups *cgroups, struct cgroup_identity identity);

void cgroups_poll(struct cgroups *cgroups);
/* Forgets those that have not been heard of for minutes. */
void cgroups_tidy(struct cgroups *cgroups);
