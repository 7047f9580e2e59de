/*
 * Finds the name and pod of a container with a generated id, in the files of Docker, podman,
 * containerd, CRI-O and the kubelet.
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
