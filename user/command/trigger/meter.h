/*
 * The counters of one cgroup, or of the machine. The files stay open, so that a reading costs one
 * system call for each counter. What the kernel does not say is NAN.
 */
#pragma once

#include "container/usage.h"

enum meter_file {
	METER_CPU,
	METER_PRESSURE,
	METER_THROTTLING,
	METER_OOM,
	METER_FILES,
};

struct meter {
	const struct cgroup_mounts *mounts;
	unsigned int wanted;	  /* a bit for each enum meter_file */
	char *paths[METER_FILES]; /* of the cgroup, in the hierarchy that has each; or NULL */
	int fds[METER_FILES];
	bool is_machine, cpu_is_v1;
	double limit; /* in CPUs */
};

/* Without a cgroup, it is the machine's until meter_follow(). Call meter_refresh() next. */
int meter_init(struct meter *meter, const struct cgroup_mounts *mounts, unsigned int wanted,
	       const char *cgroup_path);
void meter_deinit(struct meter *meter);

/* Moves to the cgroups that a process is in. True if that is a change. */
bool meter_follow(struct meter *meter, int pid);
/* Opens the files anew and reads the limit, which costs as much as dozens of readings. */
void meter_refresh(struct meter *meter);

struct cgroup_usage meter_read(const struct meter *meter);
double meter_oom_kills(const struct meter *meter);

/* The hierarchy that has a file, or NULL. */
const struct cgroup_mount *meter_mount(const struct cgroup_mounts *mounts, enum meter_file file);
