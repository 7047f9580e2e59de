/* The limit that this process's cgroups set on its memory. */
#pragma once

#include <stdint.h>

struct memory_allowance {
	uint64_t limit; /* the tightest of its cgroup's and the visible ancestors', or UINT64_MAX */
	uint64_t fixed; /* what a collector takes before its first sample */
	/* The part of the rest that the rings, a window or a snapshot may each take. */
	uint64_t share;
};

struct memory_allowance own_memory_allowance(void);
