#include "base/assert.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef BD_SANITIZED
bool assertions_enabled = true;
#else
bool assertions_enabled;
#endif

void assertion_failed(const char *file, int line, const char *condition)
{
	fprintf(stderr, "backdraft: %s:%d: assertion failed: %s\n", file, line, condition);
	abort();
}
