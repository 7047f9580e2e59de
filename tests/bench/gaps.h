/* Measures how long a program is held up by each interruption, as gaps in the clock. */
#pragma once

#include <stdlib.h>
#include <time.h>

#define GAPS 1000
#define GAP_MIN_NS 700

static long gaps[GAPS];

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

__attribute__((noinline)) static long spin(void)
{
	long start = now(), last = start;

	for (int count = 0; count < GAPS;) {
		long time = now();

		if (time - last >= GAP_MIN_NS)
			gaps[count++] = time - last;
		last = time;
	}
	return last - start;
}

static long median_gap(void)
{
	qsort(gaps, GAPS, sizeof(*gaps), compare);
	return gaps[GAPS / 2];
}
