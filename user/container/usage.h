/* A cgroup's CPU use, limit, throttling and pressure, from whichever hierarchy has each. */
#pragma once

#include "container/hierarchy.h"

/* Counters since the cgroup was made. What the kernel does not say is NAN. */
struct cgroup_usage {
	uint64_t read_at;
	double cpu_seconds;
	double waiting_seconds; /* for which some task was runnable but not running */
	double limit;		/* in CPUs: the tightest of the cgroup's own and its ancestors' */
	/* These are of the cgroup that sets the limit. */
	double periods, throttled_periods, throttled_seconds;
	size_t limiter_length; /* that cgroup's path, as a prefix of "CGROUP_PATH/container" */
};

/* `cgroup_path` is relative to the root of its hierarchy. */
struct cgroup_usage cgroup_usage_read(const struct cgroup_mounts *mounts, const char *cgroup_path);

/* Between two readings. NAN where either lacks it, or the cgroup was made anew meanwhile. */
struct cgroup_load {
	double cpus;
	double pressure;  /* the share of the time spent waiting, from 0 to 1 */
	double throttled; /* the share of the limit's periods in which the quota ran out */
};

struct cgroup_load cgroup_load_between(const struct cgroup_usage *before,
				       const struct cgroup_usage *after);
