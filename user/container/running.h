/* The containers that have a process now, found by walking the cgroup hierarchies. */
#pragma once

#include "container/hierarchy.h"
#include "container/names.h"

struct running_container {
	struct container_labels labels;
	char *cgroup; /* the path of its topmost cgroup */
};

/* Sorted by namespace, pod, name and id. */
struct running_containers {
	VEC(struct running_container) all;
};

int running_containers_init(struct running_containers *running, const struct cgroup_mounts *mounts,
			    struct container_names *names, struct bd_error *error);
void running_containers_deinit(struct running_containers *running);
