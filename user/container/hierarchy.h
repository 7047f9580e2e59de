/* The machine's cgroup hierarchies, on v1, v2 and hybrid hosts, as far as we can see them. */
#pragma once

#include <stdint.h>

#include "backdraft.h"

/* A hierarchy's number is the first field of /proc/PID/cgroup: 0 is cgroup v2. */
struct cgroup_identity {
	uint32_t hierarchy;
	uint64_t id; /* the kernel's: its directory's inode number */
};

/* The v1 hierarchy that best tells containers apart, or 0 where there is none. */
uint32_t cgroup_label_hierarchy(void);

/* `path` is a directory of a cgroup file system, or a path as /proc/PID/cgroup shows it. */
int cgroup_identify(const char *path, struct cgroup_identity *identity, struct bd_error *error);
