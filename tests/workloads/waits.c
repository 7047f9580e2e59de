/*
 * Threads that wait in known places. Each mode prints the microseconds that it measured itself.
 *
 *   sleep       three naps of 300 ms, between spells of work
 *   deadlock    two threads take two locks in opposite orders; prints "stuck"
 *   rivals      two threads spin on one CPU for 300 ms each, and wait for it by turns
 *   mixed       naps briefly and less briefly by turns
 *   io FILE     writes and syncs
 *   pingpong N  two threads pass a byte N times on one CPU; then one naps for a second
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t barrier;
static atomic_long queued_us;
static int there[2], back[2];
static long passes;

static long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

FRAME static long nap(int milliseconds)
{
	long start = now_us();

	usleep(milliseconds * 1000);
	return now_us() - start;
}

FRAME static void work(int milliseconds)
{
	SPIN_MS(milliseconds);
}

FRAME static void take_both(int first)
{
	pthread_mutex_lock(&locks[first]);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(&locks[!first]);
	NO_TAIL_CALL();
}

static void *left(void *unused)
{
	take_both(0);
	return unused;
}

static void *right(void *unused)
{
	take_both(1);
	return unused;
}

static long run_queue_us(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	char line[128] = "", *rest;

	if (!file || !fgets(line, sizeof(line), file) || fclose(file) ||
	    strtol(line, &rest, 10) < 0)
		return 0;
	return strtol(rest, NULL, 10) / 1000;
}

static void *rival(void *unused)
{
	long before = run_queue_us();

	work(300);
	queued_us += run_queue_us() - before;
	return unused;
}

FRAME static void save(const char *path)
{
	static char block[1 << 16];
	int fd = open(path, O_WRONLY | O_CREAT, 0600);

	for (int i = 0; i < 20; i++) {
		if (write(fd, block, sizeof(block)) < 0 || fdatasync(fd))
			exit(1);
	}
}

FRAME static void pass(int in, int out)
{
	char byte = 0;

	for (long i = 0; i < passes; i++) {
		if (read(in, &byte, 1) != 1 || write(out, &byte, 1) != 1)
			exit(1);
	}
}

static void *ping(void *unused)
{
	long start = now_us();

	pass(back[0], there[1]);
	printf("%ld\n", now_us() - start);
	nap(1000);
	return unused;
}

static void *pong(void *unused)
{
	pass(there[0], back[1]);
	return unused;
}

FRAME static void run_pair(void *(*first)(void *), void *(*second)(void *), const char *note)
{
	pthread_t threads[2];

	pthread_create(&threads[0], NULL, first, NULL);
	pthread_create(&threads[1], NULL, second, NULL);
	if (note) {
		pthread_barrier_wait(&barrier);
		if (puts(note) < 0 || fflush(stdout))
			exit(1);
	}
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	NO_TAIL_CALL();
}

static long off_cpu_us(void)
{
	return now_us() - THREAD_CPU_NS() / 1000;
}

FRAME static long brief(void)
{
	long start = off_cpu_us();

	usleep(50);
	return off_cpu_us() - start;
}

/* The same call as the other's, from another depth of the stack. */
FRAME static long lasting(void)
{
	volatile long start[8] = {off_cpu_us()};

	usleep(400);
	return off_cpu_us() - start[0];
}

static void keep_to_one_cpu(void)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(sched_getcpu(), &set);
	sched_setaffinity(0, sizeof(set), &set);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	long slept = 0;

	if (strcmp(mode, "sleep") == 0) {
		for (int i = 0; i < 3; i++) {
			work(100);
			slept += nap(300);
		}
		printf("%ld\n", slept);
	} else if (strcmp(mode, "deadlock") == 0) {
		pthread_barrier_init(&barrier, NULL, 3);
		run_pair(left, right, "stuck");
	} else if (strcmp(mode, "rivals") == 0) {
		keep_to_one_cpu();
		run_pair(rival, rival, NULL);
		printf("%ld\n", (long)queued_us);
	} else if (strcmp(mode, "mixed") == 0) {
		long briefly = 0;

		for (int i = 0; i < 3000; i++) {
			briefly += brief();
			slept += lasting();
		}
		printf("%ld %ld\n", briefly, slept);
	} else if (strcmp(mode, "io") == 0 && argc > 2) {
		save(argv[2]);
	} else if (strcmp(mode, "pingpong") == 0 && argc > 2) {
		passes = strtol(argv[2], NULL, 10);
		keep_to_one_cpu();
		if (pipe(there) || pipe(back) || write(back[1], "", 1) != 1)
			return 1;
		run_pair(ping, pong, NULL);
	} else {
		return 2;
	}
	return 0;
}
