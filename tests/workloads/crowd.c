/*
 * crowd THREADS MICROSECONDS: so many threads nap for that long, again and again; with 0, for
 * ever. It prints "ready" once all have begun, and they begin to nap at a line of input.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

static pthread_barrier_t all_there;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static long nap_us;

FRAME static void *member(void *unused)
{
	pthread_barrier_wait(&all_there);
	pthread_rwlock_rdlock(&gate);
	while (nap_us ? !usleep(nap_us) : pause())
		continue;
	return unused;
}

int main(int argc, char **argv)
{
	pthread_attr_t attributes;
	pthread_t thread;

	if (argc != 3)
		return 2;

	long count = strtol(argv[1], NULL, 10);

	nap_us = strtol(argv[2], NULL, 10);
	pthread_barrier_init(&all_there, NULL, count + 1);
	pthread_rwlock_wrlock(&gate);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 1 << 17);
	pthread_attr_setguardsize(&attributes, 0);
	for (long i = 0; i < count; i++) {
		if (pthread_create(&thread, &attributes, member, NULL))
			return 1;
	}
	pthread_barrier_wait(&all_there);
	if (puts("ready") < 0 || fflush(stdout) || getchar() == EOF)
		return 1;
	pthread_rwlock_unlock(&gate);
	return pause();
}
