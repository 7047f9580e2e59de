#include "profile/weight.h"

#include "base/util.h"
#include "profile/profile.h"

static const struct weight_unit units[UNIT_COUNT] = {
	[UNIT_SAMPLES] = {"sample", "samples", "Samples", QUANTITY_SAMPLES, 1},
	[UNIT_MICROSECONDS] = {"microsecond", "microseconds", "Time", QUANTITY_NANOSECONDS,
			       NS_PER_US},
	[UNIT_BYTES] = {"byte", "bytes", "Allocated", QUANTITY_BYTES, 1},
	[UNIT_HELD_BYTES] = {"byte", "bytes", "Held", QUANTITY_BYTES, 1},
	[UNIT_NANOSECONDS] = {"nanosecond", "nanoseconds", "Time", QUANTITY_NANOSECONDS, 1},
	[UNIT_EVENTS] = {"event", "events", "Count", QUANTITY_EVENTS, 1},
};

/* The name of a quantity that is no plain count must be one that pprof and speedscope know. */
static const char *const quantities[] = {
	[QUANTITY_SAMPLES] = "samples",
	[QUANTITY_EVENTS] = "events",
	[QUANTITY_NANOSECONDS] = "nanoseconds",
	[QUANTITY_BYTES] = "bytes",
};

const struct weight_unit *event_unit(const struct profile_event *event)
{
	return &units[event->unit];
}

enum quantity event_quantity(const struct profile_event *event)
{
	if (event_counts_samples(event) && event->period)
		return event->period_is_time ? QUANTITY_NANOSECONDS : QUANTITY_EVENTS;
	return event_unit(event)->quantity;
}

uint64_t event_scale(const struct profile_event *event)
{
	if (event_counts_samples(event) && event->period)
		return event->period;
	return event_unit(event)->scale;
}

uint64_t event_amount(const struct profile_event *event, uint64_t weight)
{
	int64_t amount;

	return __builtin_mul_overflow(weight, event_scale(event), &amount) ? INT64_MAX : amount;
}

bool event_counts_samples(const struct profile_event *event)
{
	return event->unit == UNIT_SAMPLES;
}

bool event_weighs_time(const struct profile_event *event)
{
	return event->unit == UNIT_MICROSECONDS;
}

bool event_weighs_bytes(const struct profile_event *event)
{
	return event_unit(event)->quantity == QUANTITY_BYTES;
}

bool event_is_heap(const struct profile_event *event)
{
	return event->unit == UNIT_HELD_BYTES;
}

bool event_is_plain_amount(const struct profile_event *event)
{
	return event->unit == UNIT_NANOSECONDS || event->unit == UNIT_EVENTS;
}

bool event_is_timer(const struct profile_event *event)
{
	return event_counts_samples(event) && event_measures_time(event);
}

bool event_measures_time(const struct profile_event *event)
{
	return event_quantity(event) == QUANTITY_NANOSECONDS;
}

const char *quantity_name(enum quantity quantity)
{
	return quantities[quantity];
}

const char *quantity_name_or(enum quantity quantity, const char *word_for_count)
{
	return quantity <= QUANTITY_EVENTS ? word_for_count : quantities[quantity];
}
