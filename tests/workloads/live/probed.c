/*
 * For each line "COUNT" on standard input, calls probed() that many times, and prints the
 * CLOCK_MONOTONIC time from just before the first call. "name TEXT" renames the thread.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "spin.h"

static FRAME void probed(void)
{
	NO_TAIL_CALL();
}

static FRAME void caller(long count)
{
	while (count-- > 0)
		probed();
}

int main(void)
{
	char line[64];

	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		struct timespec now;

		if (strncmp(line, "name ", 5) == 0)
			prctl(PR_SET_NAME, line + 5);
		clock_gettime(CLOCK_MONOTONIC, &now);
		caller(strtol(line, NULL, 10));
		printf("%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
	}
	return 0;
}
