/* The limit that this process's cgroups set on its memory. */
#pragma once

#include <stdint.h>

/* The tightest of its own cgroup's and its visible ancestors'; UINT64_MAX for none. */
uint64_t own_memory_limit(void);
