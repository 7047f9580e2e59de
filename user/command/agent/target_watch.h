/*
 * Whether the agent's targets still exist. It logs each that ends or comes back, and has the
 * collector follow a cgroup that is made anew, as when a service restarts.
 */
#pragma once

#include "command/session/session.h"
#include "container/hierarchy.h"

struct target_watch_state {
	unsigned int present, ended; /* targets */
	bool is_over;		     /* all have ended, and none can come back */
};

struct watched_target {
	struct bd_target target;
	int pidfd; /* -1 for other kinds, and where the kernel gives none */
	struct cgroup_identity cgroup;
	bool has_ended;
};

/* A zeroed one watches nothing. */
struct target_watch {
	VEC(struct watched_target) all;
	struct container_names *names; /* only with containers or pods among the targets */
	bool has_machine, follows_cgroups;
	uint64_t looked_at, listed_at;
};

/* Call this before the targets are added to the collector. `settings` must outlive the watch. */
int target_watch_init(struct target_watch *target_watch, const struct session_settings *settings,
		      struct bd_error *error);
void target_watch_deinit(struct target_watch *target_watch);

/* May block. Unless it is `urgent`, a call soon after the last returns the same state. */
struct target_watch_state target_watch_poll(struct target_watch *target_watch,
					    struct bd_collector *collector, bool urgent);
