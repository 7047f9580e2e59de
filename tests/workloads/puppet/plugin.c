/*
 * Spins in a function that -DNAME names. Meanwhile the thread bears the same name, so each sample
 * says which function it must show. Builds whose names are equally long have the same layout:
 * mistake one for another, and the stack still unwinds, to a wrong name.
 */
#include <sys/prctl.h>

#include "spin.h"

#ifndef NAME
#define NAME alpha
#endif
#define QUOTE(word) #word
#define TEXT(macro) QUOTE(macro)

static FRAME void NAME(long microseconds)
{
	SPIN_US(microseconds);
}

FRAME void spin(long microseconds)
{
	char before[16];

	prctl(PR_GET_NAME, before);
	prctl(PR_SET_NAME, TEXT(NAME));
	NAME(microseconds);
	prctl(PR_SET_NAME, before);
}
