/*
 * Tracks the targets' threads and processes from raw records, and adds to each record what BPF
 * would have given it: an address space, and the names of the thread and the process.
 */
#pragma once

#include "base/map.h"
#include "capture/perf/discover.h"

/*
 * A thread that is born while its parent is being attached to may both inherit events and get its
 * own. The *origin* of an event is the tid that it was opened on, and a thread's records count
 * only from one origin. Events that cover whole CPUs have none: 0.
 */

struct threads {
	struct map by_tid, by_pid;
	uint64_t last_space;
	uint64_t lost_until;  /* what was learnt of a thread before this time may be stale */
	uint32_t tracepoints; /* a bit for each event that is one */
	bool whole_cpus; /* any record with no origin is a target's, even of an unknown thread */
	bool has_duplicates; /* some thread has been seen through two origins */
};

void threads_init(struct threads *threads, bool whole_cpus, uint32_t tracepoints);
void threads_deinit(struct threads *threads);

/* Adds a thread that existed before the events did. `origin` is 0 if it is not known. */
int threads_seed(struct threads *threads, const struct found_thread *found, uint32_t origin);

/*
 * Takes raw records in order of time. Returns 1 if `record` is now complete and belongs after
 * whatever was appended to `out`, 0 if it is to be discarded, or -ENOMEM.
 */
int threads_apply(struct threads *threads, struct record *record, uint32_t origin,
		  struct record_list *out);

/* Appends a RECORD_ALIVE for each process. */
int threads_list(const struct threads *threads, uint64_t time, struct record_list *out);

/* Forgets those that ended well before `time`. */
void threads_forget(struct threads *threads, uint64_t time);
/* Asks the kernel which have ended with no record of it. */
void threads_check(struct threads *threads);
