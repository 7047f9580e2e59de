/*
 * What runs in a test's container. It spins in the function that HOT names.
 *
 *   tenant MILLISECONDS...   for that much CPU time
 *   tenant                   prints "ready", then spins for each number that it reads, and prints
 *                            "done" after each
 */
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

static FRAME void HOT(long ms)
{
	SPIN_MS(ms);
}

int main(int argc, char **argv)
{
	char line[32];

	for (int i = 1; i < argc; i++)
		HOT(atol(argv[i]));
	if (argc > 1)
		return 0;
	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		HOT(atol(line));
		puts("done");
	}
	return 0;
}
