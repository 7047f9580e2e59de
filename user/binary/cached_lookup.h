/*
 * statx() of a path, without following links, for a thread that must not block on a file system.
 * With RESOLVE_CACHED the kernel answers from its caches or fails. Before Linux 5.12 there is no
 * such flag, so another thread does the lookup, and is abandoned if it takes long.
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

/* Whether lookups need the helper thread, on this kernel or with BACKDRAFT_LOOKUP=thread. */
bool cached_lookup_needs_thread(void);
