/*
 * newborns THREADS MILLISECONDS: creates so many threads that have to wait for their first turn,
 * since they have the idle policy and share a CPU with their creator, which spins for that long.
 * It prints the least and the most microseconds that they can have waited in all.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

#define THREADS_MAX 1000

static struct birth {
	pthread_t thread;
	long before, after, started;
} births[THREADS_MAX];
static atomic_bool done;

static long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

FRAME static void *newborn(void *argument)
{
	((struct birth *)argument)->started = now_us();
	while (!done)
		continue;
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0, least = 0, most = 0;
	cpu_set_t one_cpu = {0};

	CPU_SET(sched_getcpu(), &one_cpu);
	if (count < 1 || count > THREADS_MAX || sched_setaffinity(0, sizeof(one_cpu), &one_cpu))
		return 2;
	/* Under this policy a new thread does not preempt its creator. */
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
	for (struct birth *birth = births; birth < births + count; birth++) {
		birth->before = now_us();
		if (pthread_create(&birth->thread, NULL, newborn, birth))
			return 1;
		birth->after = now_us();
		pthread_setschedparam(birth->thread, SCHED_IDLE, &(struct sched_param){0});
	}
	SPIN_MS(strtol(argv[2], NULL, 10));
	done = true;
	for (struct birth *birth = births; birth < births + count; birth++) {
		pthread_setschedparam(birth->thread, SCHED_OTHER, &(struct sched_param){0});
		pthread_join(birth->thread, NULL);
		least += birth->started > birth->after ? birth->started - birth->after : 0;
		most += birth->started - birth->before;
	}
	return printf("%ld %ld\n", least, most) < 0;
}
