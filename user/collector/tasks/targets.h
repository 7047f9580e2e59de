/* A collector's targets: what the caller named, and the process or cgroup that was found. */
#pragma once

#include "capture/capture.h"
#include "container/names.h"

struct target {
	enum bd_target_kind kind;
	char *name;    /* of a cgroup, container or pod; the target owns it */
	int given_pid; /* may be the id of one of its threads */
	struct process_target process;
	uint64_t start_time; /* tells the process from a later one with its pid */
	struct cgroup_identity cgroup;
};

struct target_list {
	VEC(struct target) all;
};

void target_list_deinit(struct target_list *list);

/* Sets `pid` to the process that has this id, or whose thread has. */
int target_find_pid(int id, int *pid, struct bd_error *error);
/* Finds the process or the cgroup. On success the caller frees `target->name`. */
int target_find(const struct bd_target *given, struct target *target, struct bd_error *error);
/* Whether `given` names this target. Its process or cgroup need not exist any more. */
bool target_is(const struct target *target, const struct bd_target *given);

/* Removes and frees the targets that `given` names. Returns false if there was none. */
bool target_list_remove(struct target_list *list, const struct bd_target *given);

/* Whether any target is a container or a pod, whose cgroups are found by their names. */
bool target_list_has_names(const struct target_list *list);
bool target_list_has_cgroup(const struct target_list *list, struct cgroup_identity cgroup);
bool target_list_matches(const struct target_list *list, const struct container_labels *labels);

/*
 * Fills in `targets`, whose lists must be empty; capture_targets_deinit() frees them. With
 * `only_living` it reads /proc, and leaves out the processes that have ended. Returns 0 or -ENOMEM.
 */
int target_list_for_capture(const struct target_list *list, bool only_living,
			    struct capture_targets *targets);
void capture_targets_deinit(struct capture_targets *targets);
