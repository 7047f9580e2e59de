/* Turns what a sample says of its thread into a labelled task of the profile. */
#pragma once

#include "collector/tasks/cgroups.h"
#include "collector/tasks/label_budget.h"
#include "collector/tasks/labelling.h"

#define TASK_SLOTS 2048

struct task_key {
	uint32_t pid, tid;
	uint64_t cgroup, label_cgroup;
	uint64_t generation; /* changes with any cgroup's names, and with the embedder's labels */
	uint64_t name;	     /* the hash of the name that a runtime has given, or 0 */
	char comm[RECORD_COMM_SIZE], process_name[RECORD_COMM_SIZE];
};

struct tasks {
	struct context *context;
	struct cgroups *cgroups;
	struct labelling *labelling;
	uint32_t label_hierarchy;
	struct label_budget budget;
	/* A direct-mapped cache, by the hash of the tid. It needs no pruning. */
	struct task_slot {
		struct task_key key;
		uint32_t task_plus_one;
	} slots[TASK_SLOTS];
};

static inline size_t task_slot_of(uint32_t tid)
{
	return hash_u64(tid) % TASK_SLOTS;
}

PART tasks_init(struct tasks *tasks, struct context *context, struct cgroups *cgroups,
		struct labelling *labelling, uint32_t label_hierarchy);

/* Returns the task's index, MUST_WAIT or -ENOMEM. Unless `name` is NULL, it replaces the kernel's.
 */
int tasks_find(struct tasks *tasks, const struct record *sample, const char *name,
	       struct waiter *waiter);
/* Returns the index of a task like `task` that has the program's labels too, or -ENOMEM. */
int tasks_add_labels(struct tasks *tasks, uint32_t task, const struct record *sample,
		     struct label_set *set);
