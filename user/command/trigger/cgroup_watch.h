/*
 * Tells of cgroups as they come and go. With hundreds of containers, walking the hierarchies each
 * second would cost more than all else that the agent does, so inotify says where to look.
 */
#pragma once

#include "base/map.h"
#include "container/hierarchy.h"

/* Set the first four and zero the rest. A path may be told of more than once, parents first. */
struct cgroup_tree {
	const struct cgroup_mounts *mounts;
	/* Returning false asks to be told again, at some of the next polls. */
	bool (*on_present)(void *context, const char *cgroup_path);
	void (*on_removed)(void *context, const char *cgroup_path);
	void *context;

	int inotify;
	struct map nodes; /* by hierarchy and path */
	struct map watches;
	VEC(uint64_t) unsettled; /* keys of `nodes` */
	uint64_t polls, walks;
	bool misses_changes; /* so the hierarchies must be walked after all */
};

void cgroup_tree_poll(struct cgroup_tree *tree);
void cgroup_tree_deinit(struct cgroup_tree *tree);
