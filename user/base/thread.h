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

/* Conditions that time out by CLOCK_MONOTONIC. The wait returns 0, or ETIMEDOUT. */
void condition_init(pthread_cond_t *condition);
int condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline);
