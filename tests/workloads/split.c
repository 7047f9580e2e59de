/*
 * split MILLISECONDS: spends 60, 30 and 10% of that CPU time in three functions, and prints the
 * CPU time that it used in all, in nanoseconds.
 */
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

static FRAME void sixty(long ms)
{
	SPIN_US(ms * 600);
}

static FRAME void thirty(long ms)
{
	SPIN_US(ms * 300);
}

static FRAME void ten(long ms)
{
	SPIN_US(ms * 100);
}

int main(int argc, char **argv)
{
	long ms = argc > 1 ? atol(argv[1]) : 1000;

	sixty(ms);
	thirty(ms);
	ten(ms);
	printf("%lld\n", (long long)THREAD_CPU_NS());
	return 0;
}
