/*
 * Maps a cgroup's path to the container and pod that it belongs to. The path gives their ids
 * (path.c), and the container runtimes' files give their names (engines.c, plain.c).
 */
#pragma once

#include <stdbool.h>

#include "backdraft.h"

/* Empty where unknown. Outside any container, all are empty. */
struct container_labels {
	char id[129];
	char name[256];
	char pod_uid[40];
	char pod[256];
	char pod_namespace[64];
	char image[256];
};

/*
 * Reads no file. The path is relative to the root of its hierarchy. False if it shows neither a
 * container nor a pod; container_names_find() may still know better, as for plain crun.
 */
bool container_labels_from_path(const char *cgroup_path, struct container_labels *labels);

struct container_names;

/* `host_root` is where the runtimes' files are; NULL means "/". NULL without memory. */
struct container_names *container_names_create(const char *host_root);
void container_names_destroy(struct container_names *names);
/* Fails if `host_root` could not be opened. Labels then come from paths alone. */
int container_names_check_root(const struct container_names *names, struct bd_error *error);

/*
 * Labels a cgroup from its path and from files, so it may block; one thread calls it at a time.
 * Returns false if a name is missing that a later call may find. It may also never come, so
 * callers space out their retries.
 */
bool container_names_find(struct container_names *names, const char *cgroup_path,
			  struct container_labels *labels);

/* As a filter's pattern, it matches what runs in no container. */
#define NO_CONTAINER "[host]"

/* The patterns are those of enum bd_target_kind. */
bool container_matches(const char *pattern, const char *id, const char *name);
bool pod_matches(const char *pattern, const char *pod_namespace, const char *pod);

bool container_target_selects(enum bd_target_kind kind, const char *pattern,
			      const struct container_labels *labels);

/*
 * Checks a container or pod target against what is running. A glob may match nothing yet, which
 * is worth a warning: then this returns 1. A plain name that matches nothing fails. Both list the
 * candidates in `error`.
 */
int container_target_check(struct container_names *names, enum bd_target_kind kind,
			   const char *pattern, struct bd_error *error);
