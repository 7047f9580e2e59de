/* Counts, times, sizes and shares, as people read them. */
#pragma once

#include "base/util.h"

/* Returned by value, so that several fit in one call to printf. */
struct phrase {
	char text[48];
};

struct phrase phrase_printf(const char *format, ...) PRINTF_LIKE(1);
struct phrase phrase_count(double count);
struct phrase phrase_time(double nanoseconds);
struct phrase phrase_bytes(double bytes);
/* Never rounds to none or to all: 0% and 100% are exact. */
struct phrase phrase_share(double part, double whole);
