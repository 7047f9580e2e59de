#include "collector/pipeline/rates.h"

/* The index of the event's first change from index `from` on, or else the number of changes. */
static size_t next_change(const struct rates *rates, size_t from, size_t event)
{
	while (from < rates->changes.count && rates->changes.items[from].event != event)
		from++;
	return from;
}

int rates_change(struct rates *rates, const struct context *context, uint16_t event,
		 uint32_t frequency)
{
	const struct perf_event_attr *attr = &context->events[event].attr;
	struct rate_change change = {
		.time = now_ns(),
		.before_ns = attr->freq ? NS_PER_S / attr->sample_freq : attr->sample_period,
		.after_ns = NS_PER_S / frequency,
		.event = event,
	};
	uint64_t value = attr->freq ? frequency : change.after_ns;

	vec_for_each(earlier, &rates->changes) {
		if (earlier->event == event)
			change.before_ns = earlier->after_ns;
	}
	return vec_reserve(&rates->changes, 1) ?: capture_set_rate(context->capture, event, value)
		?: vec_push(&rates->changes, change);
}

void rates_forget(struct rates *rates, uint64_t time)
{
	size_t kept = 0;

	for (size_t i = 0; i < rates->changes.count; i++) {
		const struct rate_change *change = &rates->changes.items[i];

		if (change->time >= time ||
		    next_change(rates, i + 1, change->event) == rates->changes.count)
			rates->changes.items[kept++] = *change;
	}
	rates->changes.count = kept;
}

/* Follows one event's interval as time goes on. */
struct rate_cursor {
	const struct rates *rates;
	size_t next;
	uint64_t interval_ns;
};

static bool step_until(struct rate_cursor *cursor, uint64_t time)
{
	const struct rates *rates = cursor->rates;

	if (cursor->next == rates->changes.count || rates->changes.items[cursor->next].time > time)
		return false;

	const struct rate_change *change = &rates->changes.items[cursor->next];

	cursor->interval_ns = change->after_ns;
	cursor->next = next_change(rates, cursor->next + 1, change->event);
	return true;
}

static uint64_t interval_at(struct rate_cursor *cursor, uint64_t time)
{
	while (step_until(cursor, time))
		continue;
	return cursor->interval_ns;
}

static uint64_t shortest_interval(struct rate_cursor cursor, const struct profile_info *span)
{
	uint64_t shortest = interval_at(&cursor, span->start);

	while (step_until(&cursor, span->end))
		shortest = MIN(shortest, cursor.interval_ns);
	return shortest;
}

static void weigh_event(struct rate_cursor cursor, struct bd_profile *snapshot, size_t event)
{
	uint64_t period = shortest_interval(cursor, &snapshot->info);
	/* What rounding leaves goes to the next sample, so that sums are right. */
	uint64_t remainder = period / 2;

	if (snapshot->events.items[event].period_is_time)
		snapshot->events.items[event].period = period;
	vec_for_each(sample, &snapshot->samples) {
		if (sample->event != event)
			continue;
		remainder += interval_at(&cursor, sample->time);
		sample->weight = MAX(remainder / period, 1);
		remainder %= period;
	}
}

void rates_weigh(const struct rates *rates, struct bd_profile *snapshot)
{
	for (size_t event = 0; event < snapshot->events.count; event++) {
		size_t first = next_change(rates, 0, event);

		if (first < rates->changes.count)
			weigh_event((struct rate_cursor){rates, first,
							 rates->changes.items[first].before_ns},
				    snapshot, event);
	}
}
