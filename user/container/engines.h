/*
 * Finds the name and pod of a container in its runtime's files: with a generated id in those of
 * Docker, podman, containerd, CRI-O and the kubelet (engines.c), and otherwise in those of crun,
 * runc and ctr (plain.c).
 */
#pragma once

#include "container/host.h"
#include "container/names.h"

/* Whether nothing is left to look for. */
bool labels_are_complete(const struct container_labels *labels);

/* Fills the labels that are empty. If `user` is not 0, only files that it owns are trusted. */
void engines_find_names(struct host *host, uid_t user, struct container_labels *labels);

/* The same from the annotations in an OCI bundle's config.json. False if there is no such file. */
bool engines_read_bundle(const struct host *host, const char *path, uid_t user,
			 struct container_labels *labels);

/* Where containerd keeps a directory for each namespace, and in that a bundle for each task. */
#define CONTAINERD_TASKS "/run/containerd/io.containerd.runtime.v2.task"

enum plain_result {
	PLAIN_NONE,
	PLAIN_NOT_YET, /* a container is being created, and its cgroup is not known yet */
	PLAIN_FOUND,
};

/*
 * For containers whose id was chosen by whoever ran the runtime. Their cgroups look like any other,
 * so only its state tells them apart. Changes `labels` only when it finds one. `user` is as above.
 */
enum plain_result plain_find(struct host *host, uid_t user, const char *cgroup_path,
			     struct container_labels *labels);
