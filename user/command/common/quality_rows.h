/* How whole and how well named an event's stacks are, for the summary and the report. */
#pragma once

#include "profile/profile.h"

/* `caption` is empty for a row that continues the one before, and then `missing` and `all` are 0.
 */
typedef void quality_row_fn(const void *context, const char *caption, uint64_t missing,
			    uint64_t all, const char *text);

struct quality_rows {
	quality_row_fn *print;
	const void *context;
	bool names_event;  /* nothing else tells which event the rows are of */
	bool unprivileged; /* as profile_advise() takes it */
};

/* Prints nothing for an event without samples. Returns 0 or -ENOMEM. */
int quality_rows_print(const struct quality_rows *rows, const struct bd_profile *profile,
		       uint16_t event);
