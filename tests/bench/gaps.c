/*
 * gaps [LIVE_KIB [UNTOUCHED_KIB [faults]]]: spins on the clock, and prints the median length of its
 * interruptions in nanoseconds, and how many it saw in a second. With `faults` it interrupts
 * itself, by page faults.
 *
 * It runs under so much stack that has been written, and then so much that never was.
 */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "gaps.h"

/* So that the profiler's reader keeps up. */
#define FAULT_PAUSE_NS 200000

__attribute__((noinline)) static long fault(void)
{
	char *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long start = now();

	for (int count = 0; count < GAPS; count++) {
		if (madvise(page, 1, MADV_DONTNEED))
			exit(1);

		long before = now();

		(void)*(volatile char *)page;
		gaps[count] = now() - before;
		while (now() < before + FAULT_PAUSE_NS)
			continue;
	}
	return now() - start;
}

int main(int argc, char **argv)
{
	size_t live = argc > 1 ? 1024 * strtoul(argv[1], NULL, 10) : 0;
	size_t untouched = argc > 2 ? 1024 * strtoul(argv[2], NULL, 10) : 0;
	char *frame = alloca(untouched + live + 1);

	memset(frame + untouched, 1, live);
	__asm__ volatile("" : : "r"(frame) : "memory");

	long lasted = argc > 3 ? fault() : spin();

	printf("%ld %ld\n", median_gap(), GAPS * 1000000000L / lasted);
	return 0;
}
