/* A library that needs no relocation. Its entry point spins in a function that -DNAME names. */
#include "spin.h"

#ifndef NAME
#define NAME alpha
#endif

static FRAME void NAME(void)
{
	SPIN_MS(250);
}

FRAME void enter(void)
{
	NAME();
}
