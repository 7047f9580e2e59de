/* Starts the library's threads and sets their priority, with helpers for mutexes and conditions. */
#pragma once

#include <pthread.h>
#include <stdint.h>

/* Starts a thread with all signals blocked. Returns 0 or a negative errno. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

enum thread_priority {
	PRIORITY_NORMAL,
	/* Raised priority: if this thread waits, rings wrap and short processes are missed. */
	PRIORITY_HIGH,
};

/* Sets the calling thread's niceness relative to the process's, as far as that is permitted. */
void thread_set_priority(enum thread_priority priority);

static inline void unlock_mutex(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Locks a mutex until the end of the enclosing block. NOLINTBEGIN(bugprone-macro-parentheses) */
#define AUTO_LOCK(mutex)                                                                           \
	__attribute__((cleanup(unlock_mutex), unused)) typeof(mutex) locked_ =                     \
		(pthread_mutex_lock(mutex), mutex)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Conditions that time out by CLOCK_MONOTONIC. The wait returns 0, or ETIMEDOUT. */
void condition_init(pthread_cond_t *condition);
int condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline);
