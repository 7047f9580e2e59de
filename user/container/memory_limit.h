/* The limit that this process's cgroups set on its memory. */
#pragma once

#include <stdint.h>

struct memory_allowance {
	uint64_t limit; /* the tightest of its cgroup's and the visible ancestors', or UINT64_MAX */
	uint64_t fixed; /* what a collector takes before its first sample */
	uint64_t share; /* of the rest: for the rings' contents, for a window, or for a snapshot */
};

struct memory_allowance own_memory_allowance(void);
