/*
 * layers MILLISECONDS: spins in main > outer > middle (inlined) > inner (inlined) > leaf. `leaf` is
 * private, and follows an exported function whose name must not be stretched over it.
 */
#include <stdlib.h>
#include <string.h>

#include "spin.h"

#define INLINED static inline __attribute__((always_inline))

FRAME long exported(long number)
{
	return number + 1;
}

static FRAME void leaf(long ms)
{
	SPIN_MS(ms);
}

INLINED void inner(long ms)
{
	leaf(ms); /* calls leaf */
	NO_TAIL_CALL();
}

INLINED void middle(long ms)
{
	inner(ms); /* calls inner */
}

FRAME void outer(long ms)
{
	middle(ms); /* calls middle */
}

/* Nothing calls this, so a linker may discard it and leave its DWARF at address 0. */
FRAME void discarded(long ms)
{
	middle(ms);
	__asm__ volatile(".skip 30000");
	middle(ms);
}

int main(int argc, char **argv)
{
	outer(argc > 1 ? strtol(argv[1], NULL, 10) : 300);
	return exported((long)strlen(argv[0])) == 0;
}
