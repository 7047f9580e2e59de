/* What a sample's weight stands for, in the formats that show time or occurrences. */
#pragma once

#include "base/util.h"
#include "profile/profile.h"

static inline bool event_measures_time(const struct profile_event *event)
{
	return event->unit == UNIT_MICROSECONDS || (event->period_is_time && event->period);
}

/* Nanoseconds if the event measures time, otherwise occurrences. It saturates at INT64_MAX. */
static inline uint64_t event_amount(const struct profile_event *event, uint64_t weight)
{
	uint64_t each = event->unit == UNIT_MICROSECONDS ? NS_PER_US : MAX(event->period, 1);
	int64_t amount;

	return __builtin_mul_overflow(weight, each, &amount) ? INT64_MAX : amount;
}

/* The samples that were taken, or should have been, and are not in the profile. */
static inline uint64_t event_lost(const struct profile_event *event)
{
	return event->ledger.overwritten + event->ledger.dropped + event->ledger.hardware_lost;
}
