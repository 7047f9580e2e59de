/* Keeps the traced threads' names and cgroups, from their sideband records and from /proc. */
#pragma once

#include "aux/threads.h"
#include "capture/aux/sideband.h"
#include "capture/perf/discover.h"

struct thread_table {
	struct aux_threads threads;
	struct cgroup_mounts mounts;
	const struct cgroup_mount *mount; /* of the hierarchy that perf knows; may be NULL */
	struct map announced;		  /* cgroups, by id; the values mean nothing */
	struct record_list *out;	  /* for their RECORD_CGROUP records */
};

/* With `locate`, it reads the threads' cgroups at once. Deinitialize it even after a failure. */
int thread_table_init(struct thread_table *table, const thread_list *first, bool locate,
		      struct record_list *out);
void thread_table_deinit(struct thread_table *table);

/*
 * Applies a sideband record of any kind; records come in order of time. The record's thread has
 * been running since `since`. Returns 0 or -ENOMEM.
 */
int thread_table_apply(struct thread_table *table, const struct sideband_record *side,
		       uint64_t since);
void thread_table_forget(struct thread_table *table, uint64_t before);
