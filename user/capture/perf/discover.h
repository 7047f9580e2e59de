/* Finds the targets that exist already, in /proc and in the cgroup file system. */
#pragma once

#include "base/map.h"
#include "capture/capture.h"

struct found_thread {
	uint32_t pid, tid;
	char comm[RECORD_COMM_SIZE];
	const struct process_target *target; /* that it is or descends from; may be NULL */
};

typedef VEC(struct found_thread) thread_list;

/* Sets `comm`. False if the thread has ended. */
bool thread_read_name(uint32_t pid, uint32_t tid, char comm[RECORD_COMM_SIZE]);

/* The hierarchy that perf events know: v1's perf_event if it is mounted, and otherwise v2. */
const struct cgroup_mount *perf_cgroup_mount(const struct cgroup_mounts *mounts);

/* The directories of the target cgroups, without those that lie within another. */
struct cgroup_directories {
	VEC(char *) paths;
};

/* On failure too, the caller deinitializes `directories`. */
int cgroup_directories_find(struct cgroup_directories *directories,
			    const struct capture_targets *targets, struct bd_error *error);
void cgroup_directories_deinit(struct cgroup_directories *directories);

/* Fails only with -ENOMEM. A thread of two targets comes twice. */
int discover_threads(const struct capture_targets *targets,
		     const struct cgroup_directories *directories, thread_list *out);

/* `is_new` means that the thread was born meanwhile, and so may have inherited events. */
typedef int thread_attach_fn(void *context, const struct found_thread *thread, bool is_new,
			     struct bd_error *error);

/*
 * Calls `attach` once for each thread of the target processes, and adds its tid to `attached`.
 * `found` gets the threads of the last search.
 */
int attach_to_each_thread(const struct capture_targets *targets, thread_attach_fn *attach,
			  void *context, struct map *attached, thread_list *found,
			  struct bd_error *error);

/* A RECORD_CGROUP for the cgroup that a thread is in, or NULL. Fails only with -ENOMEM. */
int discover_cgroup(const struct cgroup_mount *mount, uint32_t tid, uint64_t time,
		    struct record **record);
/* Appends a RECORD_CGROUP for each cgroup that a listed process is in. May block. */
int discover_cgroups(struct record_list *listing);
