/*
 * The cgroups that samples come from, with their containers' and pods' names. Jobs look the names
 * up through user/container and the embedder's resolver, and try again while some are missing. A
 * cgroup whose name matches a target becomes a target here.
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
	uint64_t retrying_since;
	uint64_t newest_space; /* the address space whose program last restarted the retries */
	unsigned int restarts; /* how often that has happened */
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
	uint64_t next_lookup; /* the earliest `next_lookup` of any cgroup */
	size_t new_count;     /* how many wait for their first lookup */
	uint64_t generation;  /* rises whenever a name changes */
	bool missed;	      /* a sample came from a cgroup that is not known */
	struct wait_queue waiters;
};

/* Takes `names` over. */
PART cgroups_init(struct cgroups *cgroups, struct context *context,
		  const struct target_list *targets, struct container_names *names,
		  struct resolver *resolver);

/* Adds the cgroup of a RECORD_CGROUP. Call it at once, since names vanish with the container. */
void cgroups_note(struct cgroups *cgroups, const struct record *record);
/* Returns the cgroup that a sample names, which counts as seen, or NULL if it is not known. */
struct cgroup *cgroups_find_sampled(struct cgroups *cgroups, struct cgroup_identity identity);
/* Whether a sample named an unknown cgroup since the last call. A process scan would find it. */
bool cgroups_take_miss(struct cgroups *cgroups);
/* Returns MUST_WAIT if a sample from that address space must wait for a lookup, or else 0. */
int cgroups_await(struct cgroups *cgroups, struct cgroup *cgroup, uint64_t space,
		  struct waiter *waiter);

/* Compares all names with the list of targets again, after the list has changed. */
void cgroups_match_again(struct cgroups *cgroups);
/* Stops following a cgroup, unless the list still has it or one of its names. */
void cgroups_release_target(struct cgroups *cgroups, struct cgroup_identity identity);
