/* Parses the times that --from and --to take, and formats dates and times of day. */
#pragma once

#include "command/common/options.h"
#include "command/common/units.h"
#include "profile/profile.h"

struct moment {
	const char *text; /* NULL if it was not given */
	enum {
		AFTER_START,
		BEFORE_END,
		SINCE_1970
	} kind;
	uint64_t ns;
};

option_fn option_moment;

static inline bool moment_counts_from_start(const struct moment *moment)
{
	return moment->text && moment->kind == AFTER_START;
}

/* On the samples' clock. Only a moment that was not given is 0. */
uint64_t moment_in(const struct moment *moment, const struct profile_info *info);

/* RFC 3339 in UTC, to the nanosecond. */
struct shown show_instant(uint64_t wall);
/* Both in the local time zone. The first is RFC 3339. */
struct shown show_date(uint64_t wall);
struct shown show_clock(uint64_t wall, int decimals);
