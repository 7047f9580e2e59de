/*
 * Loops that keep step with a sampler. Each spends a tenth of every turn in minor().
 *
 * lockstep time NS TURNS: a turn lasts NS by the monotonic clock, and the turns do not drift. It
 * prints the CPU time that it spent in minor() and in major(), in nanoseconds.
 * lockstep calls|faults N TURNS: a turn makes N calls of getppid(), or N page faults.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static enum {
	TIME,
	CALLS,
	FAULTS
} mode;
static int64_t deadline;
static volatile char *page;

static inline __attribute__((always_inline)) int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Returns the CPU time that it took. */
static inline __attribute__((always_inline)) int64_t work(int64_t amount)
{
	int64_t start = THREAD_CPU_NS();

	for (deadline += amount; mode == TIME && now() < deadline;)
		continue;
	for (int64_t i = 0; mode == CALLS && i < amount; i++)
		getppid();
	for (int64_t i = 0; mode == FAULTS && i < amount; i++) {
		*page = 1;
		madvise((void *)page, 1, MADV_DONTNEED);
	}
	return THREAD_CPU_NS() - start;
}

FRAME static int64_t minor(int64_t amount)
{
	return work(amount);
}

FRAME static int64_t major(int64_t amount)
{
	return work(amount);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;

	int64_t length = strtoll(argv[2], NULL, 10), in_minor = 0, in_major = 0;

	mode = strcmp(argv[1], "time") == 0 ? TIME : strcmp(argv[1], "calls") == 0 ? CALLS : FAULTS;
	page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	deadline = now();
	for (long turns = strtol(argv[3], NULL, 10); turns > 0; turns--) {
		in_minor += minor(length / 10);
		in_major += major(length - length / 10);
	}
	printf("%lld %lld\n", (long long)in_minor, (long long)in_major);
	return 0;
}
