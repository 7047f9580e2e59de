/* Keeps the traced threads' names and cgroups, from their notes and from /proc. */
#pragma once

#include "aux/threads.h"
#include "capture/aux/sideband.h"
#include "capture/perf/discover.h"

struct roster {
	struct aux_threads threads;
	struct cgroup_mounts mounts;
	const struct cgroup_mount *mount; /* of the hierarchy that perf knows; may be NULL */
	struct map announced;		  /* cgroups, by id; the values mean nothing */
	struct record_list *out;	  /* for their RECORD_CGROUP records */
};

/* With `locate`, it reads the threads' cgroups at once. On failure too, call roster_deinit(). */
int roster_init(struct roster *roster, const struct found_threads *first, bool locate,
		struct record_list *out);
void roster_deinit(struct roster *roster);

/* Takes any note, in order of time. Its thread has been running since `since`. 0 or -ENOMEM. */
int roster_apply(struct roster *roster, const struct note *note, uint64_t since);
void roster_forget(struct roster *roster, uint64_t before);
