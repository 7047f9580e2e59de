/* Counts, times and shares, as people read them. */
#pragma once

/* Returned by value, so that several fit in one call to printf. */
struct phrase {
	char text[48];
};

struct phrase phrase_count(double count);
struct phrase phrase_time(double nanoseconds);
/* Never rounds to none or to all: 0% and 100% are exact. */
struct phrase phrase_share(double part, double whole);
