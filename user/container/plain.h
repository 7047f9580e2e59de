/*
 * Containers whose id was chosen by whoever ran crun, runc or ctr. Their cgroups look like any
 * other, so only the runtime's state tells them apart.
 */
#pragma once

#include "container/host.h"
#include "container/names.h"

enum plain_result {
	PLAIN_NONE,
	PLAIN_NOT_YET, /* some container is being created, and has not said where */
	PLAIN_FOUND,
};

/* Changes `labels` only when it finds one. `user` is as for engines_find_names(). */
enum plain_result plain_find(struct host *host, uid_t user, const char *cgroup_path,
			     struct container_labels *labels);
