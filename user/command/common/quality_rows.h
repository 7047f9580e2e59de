/*
 * Prints how many of an event's stacks are whole and how many of its frames are named, with advice.
 * The summary of `record` and `report` both show these rows.
 */
#pragma once

#include "command/common/page.h"
#include "profile/profile.h"

struct quality_rows {
	const struct page *page;
	bool coloured;	   /* colour each row by how much is missing */
	bool names_event;  /* print the event's name, since no heading gives it */
	bool unprivileged; /* as profile_advise() takes it */
};

/* Prints nothing for an event without samples. Returns 0 or -ENOMEM. */
int quality_rows_print(const struct quality_rows *rows, const struct bd_profile *profile,
		       uint16_t event);

/* The colour of a row which says that `missing` of `all` are lost, cut or unnamed. */
const char *shortfall_colour(const struct page *page, uint64_t missing, uint64_t all);
