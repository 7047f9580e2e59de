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
		struct interval *interval =
			&intervals->items[MIN((sample->time - start) / length, last)];
		const struct profile_stack *stack = &profile->stacks.items[sample->stack];
		struct label_span root = labels_of_task(labels, sample->task);
		struct label_span leaf = labels_of_frame(
			labels, stack->depth ? profile_stack_frames(profile, stack)[0] : 0);

		if (sample->event != event)
			continue;
		interval->weight += sample->weight;
		count(by_label, interval, &interval->function, leaf.items[leaf.count - 1],
		      sample->weight);
		if (root.count)
			count(by_label, interval, &interval->root, root.items[0], sample->weight);
	}
	vec_for_each(loss, &profile->losses) {
		if (loss->kind != LOSS_METADATA && loss->event == event && loss->end >= start)
			intervals->items[MIN((loss->end - start) / length, last)].lost +=
				loss->count;
	}
	return 0;
}
