#include "analysis/intervals.h"

#include "base/util.h"

uint64_t intervals_round_length(uint64_t span, size_t most)
{
	static const uint32_t round_ms[] = {
		1,    2,     5,	    10,	   20,	  50,	  100,	  200,	  500,	  1000,	   2000,
		5000, 10000, 15000, 30000, 60000, 120000, 300000, 600000, 900000, 1800000, 3600000};
	uint64_t length = 0;

	for (size_t i = 0; i < ARRAY_SIZE(round_ms); i++) {
		length = round_ms[i] * NS_PER_MS;
		if (span / length < most)
			return length;
	}
	while (span / length >= most)
		length *= 2;
	return length;
}

/* A label's weight, which is stale unless it is of the interval at hand. */
struct running {
	const struct interval *interval;
	uint64_t weight;
};

static void count(struct running *by_label, const struct interval *interval, struct leader *leader,
		  label_id label, uint64_t weight)
{
	struct running *running = &by_label[label];

	if (running->interval != interval)
		*running = (struct running){interval, 0};
	running->weight += weight;
	if (running->weight > leader->weight)
		*leader = (struct leader){label, running->weight};
}

static struct interval *interval_at(const interval_list *intervals, uint64_t length, uint64_t time)
{
	uint64_t index = (time - intervals->items[0].start) / length;

	return &intervals->items[MIN(index, intervals->count - 1)];
}

static label_id root_of(const struct labels *labels, const struct profile_sample *sample)
{
	return labels_of_task(labels, sample->task).items[0];
}

static label_id leaf_of(const struct labels *labels, const struct profile_sample *sample)
{
	return labels_leaf(labels, sample->stack,
			   labels->profile->events.items[sample->event].unit == UNIT_MICROSECONDS);
}

int intervals_fill(interval_list *intervals, const struct labels *labels, uint16_t event,
		   uint64_t origin, uint64_t length)
{
	const struct bd_profile *profile = labels->profile;
	AUTO_FREE struct running *by_label = calloc(labels->all.count, sizeof(*by_label));
	uint64_t start = profile->info.start - (profile->info.start - origin) % length;
	uint64_t last = (MAX(profile->info.end, start + 1) - 1 - start) / length;

	if (last >= INTERVALS_MAX)
		return -E2BIG;
	if (!by_label || vec_reserve(intervals, last + 1))
		return -ENOMEM;
	for (uint64_t i = 0; i <= last; i++)
		intervals->items[intervals->count++] =
			(struct interval){.start = start + i * length};

	vec_for_each(sample, &profile->samples) {
		struct interval *interval = interval_at(intervals, length, sample->time);

		if (sample->event != event)
			continue;
		interval->weight += sample->weight;
		count(by_label, interval, &interval->root, root_of(labels, sample), sample->weight);
	}
	vec_for_each(sample, &profile->samples) {
		struct interval *interval = interval_at(intervals, length, sample->time);

		if (sample->event == event && root_of(labels, sample) == interval->root.label)
			count(by_label, interval, &interval->function, leaf_of(labels, sample),
			      sample->weight);
	}
	vec_for_each(loss, &profile->losses) {
		if (loss->kind != LOSS_METADATA && loss->event == event && loss->end >= start)
			interval_at(intervals, length, loss->end)->lost += loss->count;
	}
	return 0;
}
