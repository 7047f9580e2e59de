/*
 * Keeps the list of what thresholds are measured on, called subjects: each target, and each
 * container within the targets.
 */
#pragma once

#include "command/trigger/cgroup_watch.h"
#include "command/trigger/latch.h"
#include "command/trigger/meter.h"
#include "command/trigger/process_tree.h"
#include "command/trigger/trigger.h"
#include "container/names.h"

enum subject_kind {
	SUBJECT_MACHINE,
	SUBJECT_PROCESS,
	SUBJECT_CGROUP,
	SUBJECT_CONTAINER,
};

struct subject {
	enum subject_kind kind;
	char name[300]; /* "container web"; not yet clean text */
	struct meter meter;
	struct process_tree process_tree; /* of a process */
	uint64_t polls;
	bool is_gone;

	struct cgroup_usage last;
	double oom_kills;
	struct latch latches[TRIGGERS_MAX];
};

/* It must not be moved, since its members point to each other. */
struct subjects {
	VEC(struct subject) all;
	const struct targets *targets;
	unsigned int wanted; /* as in struct meter */
	struct cgroup_mounts mounts;
	struct container_names *names; /* NULL if no container can be among the targets */
	struct cgroup_tree tree;
};

/* Call subjects_deinit() even if this fails. */
int subjects_init(struct subjects *subjects, const struct session_settings *settings, pid_t command,
		  unsigned int wanted, struct bd_error *error);
void subjects_deinit(struct subjects *subjects);

/* Removes the subjects marked as gone, adds new containers, and marks any that have now gone. */
void subjects_update(struct subjects *subjects);

struct cgroup_usage subject_read(struct subject *subject);
/* Looks for a new limit or cgroup, and measures from now on. */
void subject_refresh(struct subject *subject);
