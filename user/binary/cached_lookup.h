/*
 * The status of a path that follows no link, for a thread that must not wait for a file system.
 * The kernel answers from its caches or not at all. Before Linux 5.12 it cannot be asked to, so
 * another thread does the lookup, and is left behind if it takes long.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* A zeroed one is ready. It serves one thread at a time. */
struct cached_lookup {
	bool has_chosen;
	struct pool *pool; /* NULL where the kernel's caches can be asked */
};

void cached_lookup_deinit(struct cached_lookup *lookup);

/* `root` confines the path, unless it is AT_FDCWD. */
bool cached_lookup_status(struct cached_lookup *lookup, int root, const char *path,
			  struct statx *status);

/* Whether this kernel, or BACKDRAFT_LOOKUP=thread, calls for the other thread. */
bool cached_lookup_needs_thread(void);
