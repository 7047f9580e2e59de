/* Threads that help their owner through one list of items at a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct crew;

typedef void crew_work_fn(void *context, size_t first, size_t end);

/* Returns 0 or a negative errno. */
int crew_create(const char *name, unsigned int threads, struct crew **crew);
/* NULL is allowed. */
void crew_destroy(struct crew *crew);

/*
 * Calls `work` for the items below `count`, `step` at a time, and returns when all are done. The
 * caller works too, and so never waits for a thread that has not begun.
 */
void crew_run(struct crew *crew, size_t count, size_t step, crew_work_fn *work, void *context);
/* That its own threads have taken. */
uint64_t crew_cpu_ns(struct crew *crew);
