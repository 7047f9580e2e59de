/* Spends known shares of work()'s time on known lines. Usage: lines MILLISECONDS */
#include <stdlib.h>

#include "spin.h"

static inline __attribute__((always_inline)) void inlined(int microseconds)
{
	SPIN_US(microseconds); /* inlined line */
}

static FRAME void called(int microseconds)
{
	SPIN_US(microseconds);
}

static FRAME void work(int percent)
{
	SPIN_US(3 * percent);  /* cool line */
	SPIN_US(87 * percent); /* hot line */
	/* idle line */
	inlined(6 * percent); /* inlining line */
	called(4 * percent);  /* calling line */
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	work(argc > 1 ? 10 * (int)strtol(argv[1], NULL, 10) : 0);
	return 0;
}
