/*
 * A parallel for-loop: threads that share out a range of items with the thread that calls them. For
 * work that may block, see pool.h.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct thread_pool;

typedef void thread_pool_work_fn(void *context, size_t first, size_t end);

/* Returns 0 or a negative errno. */
int thread_pool_create(const char *name, unsigned int threads, struct thread_pool **pool);
/* NULL is allowed. */
void thread_pool_destroy(struct thread_pool *pool);

/*
 * Calls `work` for the items below `count`, `step` at a time, and returns when all are done. The
 * caller works too, and so never waits for a thread that has not begun.
 */
void thread_pool_run(struct thread_pool *pool, size_t count, size_t step, thread_pool_work_fn *work,
		     void *context);
/* The CPU time of the pool's threads, without the caller's. */
uint64_t thread_pool_cpu_ns(struct thread_pool *pool);
