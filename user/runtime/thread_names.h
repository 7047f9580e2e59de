/*
 * The names that a runtime has for the threads of one process. The kernel's own hold only 15 bytes,
 * and many runtimes do not set them. A runtime knows a thread by the id that it has in the
 * process's pid namespace, and a sample has the id in the collector's.
 */
#pragma once

#include "base/map.h"
#include "event/record.h"

#define THREAD_NAME_MAX 255
#define NAMED_THREADS_MAX 65536

struct named_thread {
	uint32_t tid, own_tid; /* the second is 0 while it is not known */
	bool is_new;	       /* no reading has looked for it yet */
	char comm[RECORD_COMM_SIZE];
	uint64_t sampled_at;
	char *name; /* NULL if it has none */
};

/* It holds only threads that are being sampled. A zeroed one is empty. */
struct thread_names {
	struct map by_tid, by_own_tid;
	uint64_t read_at; /* when the latest reading of names began */
	size_t listed;	  /* how many threads that reading had */
};

void thread_names_deinit(struct thread_names *names);
/* The sample's thread, which is added if it is new. NULL if there is no room. */
struct named_thread *thread_names_find(struct thread_names *names, const struct record *sample);
/* Whether the names must be read again before the sample gets its thread's. */
bool thread_names_are_due(const struct thread_names *names, const struct named_thread *thread,
			  const struct record *sample);
/* Ends the search for a thread's own id. `own_tid` is 0 if it has failed. */
void thread_names_identify(struct thread_names *names, uint32_t tid, uint32_t own_tid);
/* Without memory the thread has no name. */
void thread_names_set(struct thread_names *names, uint32_t own_tid, const char *name);
/* Forgets the threads that have not been sampled since `time`. */
void thread_names_prune(struct thread_names *names, uint64_t time);
