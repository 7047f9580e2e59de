/* Sums and differences of events' ledgers. */
#pragma once

#include "profile/profile.h"

/* How much a count has grown, which is never less than 0. */
static inline uint64_t growth(uint64_t now, uint64_t before)
{
	return now - MIN(now, before);
}

void event_add_ledger(struct profile_event *sum, const struct profile_event *event);
/* Leaves the growth of each count. */
void event_subtract_ledger(struct profile_event *event, const struct profile_event *before);
