/* The library's own threads. */
#pragma once

#include <pthread.h>
#include <stdint.h>

/* With all signals blocked. Returns 0 or a negative errno. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

enum urgency {
	LEISURELY,
	URGENT, /* while it waits for a busy CPU, rings wrap and short processes vanish */
};

/* Of the calling thread, relative to the process's niceness, as far as that is permitted. */
void thread_set_urgency(enum urgency urgency);

static inline void unlock_mutex(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Locks a mutex until the end of the enclosing block. */
#define AUTO_LOCK(mutex)                                                                           \
	__attribute__((cleanup(unlock_mutex), unused)) pthread_mutex_t *locked_ =                  \
		(pthread_mutex_lock(mutex), mutex)

/* Conditions that time out by CLOCK_MONOTONIC. The wait returns 0, or ETIMEDOUT. */
void condition_init(pthread_cond_t *condition);
int condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline);
