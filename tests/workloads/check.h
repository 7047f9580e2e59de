/* A workload that cannot do its part must say so, or its test would blame the profiler. */
#pragma once

#include <err.h>

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition))                                                                  \
			err(1, "%s:%d: %s", __FILE__, __LINE__, #condition);                       \
	} while (0)
