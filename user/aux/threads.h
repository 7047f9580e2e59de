/*
 * The history of each traced thread's name and cgroup. Trace may be read long after it was written,
 * and must get the names of that time.
 */
#pragma once

#include "base/map.h"
#include "event/record.h"

/* A thread from one time until the next change. */
struct aux_thread {
	struct aux_thread *older;
	uint64_t since;
	uint64_t ended;	 /* 0 while it lives */
	uint64_t cgroup; /* 0 if unknown */
	uint32_t pid, tid;
	bool located; /* its cgroup has been looked for */
	char comm[RECORD_COMM_SIZE];
};

/* A zeroed one is empty. */
struct aux_threads {
	struct map by_tid; /* to the newest */
};

void aux_threads_deinit(struct aux_threads *threads);

/* Adds a copy as the newest state of its tid, and returns it. NULL without memory. */
struct aux_thread *aux_threads_add(struct aux_threads *threads, const struct aux_thread *thread);
/* NULL if nothing is known of that time. */
struct aux_thread *aux_threads_at(const struct aux_threads *threads, uint32_t tid, uint64_t time);
/* Frees the states that were over before a time. */
void aux_threads_forget(struct aux_threads *threads, uint64_t before);
