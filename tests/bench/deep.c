/*
 * deep DEPTH: spins on the clock under so many frames. After each 1,000 interruptions, it prints
 * their median length in nanoseconds.
 */
#include <stdio.h>
#include <stdlib.h>

#include "gaps.h"

__attribute__((noinline)) static long descend(long depth)
{
	long lasted = depth ? descend(depth - 1) : spin();

	__asm__ volatile("" : "+r"(lasted));
	return lasted;
}

int main(int argc, char **argv)
{
	while (argc > 1 && descend(strtol(argv[1], NULL, 10))) {
		printf("%ld\n", median_gap());
		fflush(stdout);
	}
	return 2;
}
