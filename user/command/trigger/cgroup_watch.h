/*
 * Reports cgroups as they are created and removed, using inotify. With hundreds of containers,
 * walking the hierarchies each second would cost more than everything else that the agent does.
 */
#pragma once

#include "base/map.h"
#include "container/hierarchy.h"

/* A path may be reported more than once, and parents come first. Return false to get it again. */
typedef bool cgroup_present_fn(void *context, const char *cgroup_path);
typedef void cgroup_removed_fn(void *context, const char *cgroup_path);

struct cgroup_tree {
	const struct cgroup_mounts *mounts;
	cgroup_present_fn *on_present;
	cgroup_removed_fn *on_removed;
	void *context;

	int inotify;
	struct map nodes; /* by hierarchy and path */
	struct map watches;
	VEC(uint64_t) unsettled; /* keys of `nodes` */
	uint64_t polls, walks;
	bool misses_changes; /* so the hierarchies must be walked after all */
};

/* Reports the cgroups that exist now. A zeroed tree may be passed to cgroup_tree_deinit(). */
void cgroup_tree_init(struct cgroup_tree *tree, const struct cgroup_mounts *mounts,
		      cgroup_present_fn *on_present, cgroup_removed_fn *on_removed, void *context);
void cgroup_tree_poll(struct cgroup_tree *tree);
void cgroup_tree_deinit(struct cgroup_tree *tree);
