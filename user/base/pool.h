/*
 * A pool of threads for jobs that may block on a file for ever. A job owns all the memory that it
 * touches, so the pool can be destroyed while one is stuck: that thread is detached, and cleans up
 * if it ever wakes. For parallel computation, see thread_pool.h.
 */
#pragma once

#include <stdbool.h>

#include "base/thread.h"

struct job;

struct job_type {
	void (*run)(struct job *job); /* on a thread of the pool */
	/* For the pool's owner to call, on its own thread, after `run`. May be NULL. */
	void (*finish)(struct job *job, void *owner);
	void (*destroy)(struct job *job); /* on any thread, whether or not it has run */
};

/* The first member of each job. */
struct job {
	const struct job_type *type;
	struct job *next;
	uint64_t cpu_ns; /* the CPU time of `run`, set once it has run */
};

/* Takes over a job that has run. It is called on the pool's threads, and must not block. */
typedef void job_done_fn(struct job *job, void *context);

struct pool;

/* At most `width` threads work at once, besides the stuck ones. NULL without memory. */
struct pool *pool_create(const char *name, unsigned int width, enum thread_priority priority,
			 job_done_fn *done, void *context);
/* `done` is not called after this returns. NULL is allowed. */
void pool_destroy(struct pool *pool);

/* Takes the job over. If no thread can start, it waits for pool_start_workers(). */
void pool_submit(struct pool *pool, struct job *job);
/* Call now and then: starts threads for jobs that are queued behind stuck ones. */
void pool_start_workers(struct pool *pool);
uint64_t pool_cpu_ns(struct pool *pool);
/* The number of jobs that are queued or running. */
size_t pool_backlog(struct pool *pool);

/*
 * With a pool that has no `done`, the owner submits one job at a time and waits for it with these
 * two. They return true if the job has run; it then belongs to the owner again.
 */
bool pool_wait(struct pool *pool, uint64_t deadline);
/* Waits no longer. If the job has not run yet, the pool destroys it when it has. */
bool pool_give_up(struct pool *pool);
