/* Finds the cgroup hierarchies that we can see, and cgroups in them, on v1, v2 and hybrid hosts. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "backdraft.h"
#include "base/vec.h"

/* A hierarchy's number is the first field of /proc/PID/cgroup: 0 is cgroup v2. */
struct cgroup_identity {
	uint32_t hierarchy;
	uint64_t id; /* the kernel's: its directory's inode number */
};

/* The v1 hierarchy that best tells containers apart, or 0 where there is none. */
uint32_t cgroup_label_hierarchy(void);

/* Finds one hierarchy's path in the text of /proc/PID/cgroup, which it cuts up; or gives NULL. */
char *cgroup_membership(char *text, uint32_t hierarchy);

/* `path` is a directory of a cgroup file system, or a path as /proc/PID/cgroup shows it. */
int cgroup_identify(const char *path, struct cgroup_identity *identity, struct bd_error *error);

/* Samples carry their cgroup in v2 and in the label hierarchy. This fails for any other. */
int cgroup_check_sampled(uint32_t hierarchy, const char *name, struct bd_error *error);
/*
 * The path that samples give for a cgroup, which need not exist, for the caller to free. `name` is
 * as for cgroup_identify().
 */
int cgroup_sampled_path(const char *name, char **path, struct bd_error *error);

struct cgroup_mount {
	uint32_t hierarchy;
	char controllers[128]; /* of a v1 hierarchy, separated by commas */
	dev_t device;
	char *point;
	char *root; /* the cgroup at `point`; "" for the top, and for any above our namespace's */
	int height; /* of that cgroup: the greater, the more the mount shows */
};

/* For each hierarchy, the mount that shows the most of it. cgroup v2 comes first. */
struct cgroup_mounts {
	VEC(struct cgroup_mount) all;
};

int cgroup_mounts_init(struct cgroup_mounts *mounts, struct bd_error *error);
void cgroup_mounts_deinit(struct cgroup_mounts *mounts);

/* NULL if it is not mounted. */
const struct cgroup_mount *cgroup_mount_numbered(const struct cgroup_mounts *mounts,
						 uint32_t hierarchy);
/* The v1 hierarchy that has a controller, or NULL. */
const struct cgroup_mount *cgroup_mount_with(const struct cgroup_mounts *mounts,
					     const char *controller);

/* A descriptor for a cgroup's directory, or a negative errno. `mount` may be NULL. */
int cgroup_open(const struct cgroup_mount *mount, const char *cgroup_path);
/* The kernel's id of that cgroup, or 0. */
uint64_t cgroup_id_of(const struct cgroup_mount *mount, const char *cgroup_path);
