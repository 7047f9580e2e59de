/* Spins on the clock, and prints the median length of its interruptions in nanoseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define GAPS 3000
#define GAP_MIN_NS 700

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(void)
{
	long gaps[GAPS], last = now();

	for (int count = 0; count < GAPS;) {
		long time = now();

		if (time - last >= GAP_MIN_NS)
			gaps[count++] = time - last;
		last = time;
	}
	qsort(gaps, GAPS, sizeof(*gaps), compare);
	printf("%ld\n", gaps[GAPS / 2]);
	return 0;
}
