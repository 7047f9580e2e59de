#include "analysis/intervals.h"

#include "base/util.h"
#include "profile/clip.h"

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

/* A frame name's weight so far in `interval`. It starts again from 0 in the next one. */
struct running_weight {
	const struct interval *interval;
	uint64_t weight;
};

static void count(struct running_weight *by_name, const struct interval *interval,
		  struct heaviest_name *heaviest, frame_name_id frame_name, uint64_t weight)
{
	struct running_weight *running = &by_name[frame_name];

	if (running->interval != interval)
		*running = (struct running_weight){interval, 0};
	running->weight += weight;
	if (running->weight > heaviest->weight)
		*heaviest = (struct heaviest_name){frame_name, running->weight};
}

static frame_name_id root_of(const struct frame_names *frame_names,
			     const struct profile_sample *sample)
{
	return frame_names_of_task(frame_names, sample->task).items[0];
}

static uint64_t weight_within(const struct bd_profile *profile, const struct profile_sample *sample,
			      uint64_t from, uint64_t to)
{
	return sample_weight_before(profile, sample, to) -
	       (from ? sample_weight_before(profile, sample, from) : 0);
}

/* The state of a pass over the intervals, from the last to the first. */
struct interval_sweep {
	const struct frame_names *frame_names;
	uint16_t event;
	bool past_kernel;
	size_t earlier;		 /* how many samples end before the interval at hand */
	VEC(size_t) overlapping; /* the samples that have weight in it */
	struct running_weight *by_name;
};

static void sweep_deinit(struct interval_sweep *sweep)
{
	vec_free(&sweep->overlapping);
	free(sweep->by_name);
}

static int fill_interval(struct interval_sweep *sweep, struct interval *interval, uint64_t from,
			 uint64_t to)
{
	const struct frame_names *frame_names = sweep->frame_names;
	const struct bd_profile *profile = frame_names->profile;
	const struct profile_sample *samples = profile->samples.items;
	size_t kept = 0;

	while (sweep->earlier && samples[sweep->earlier - 1].time >= from) {
		if (samples[--sweep->earlier].event == sweep->event &&
		    vec_push(&sweep->overlapping, sweep->earlier))
			return -ENOMEM;
	}
	vec_for_each(index, &sweep->overlapping) {
		uint64_t weight = weight_within(profile, &samples[*index], from, to);

		interval->weight += weight;
		count(sweep->by_name, interval, &interval->root,
		      root_of(frame_names, &samples[*index]), weight);
	}
	vec_for_each(index, &sweep->overlapping) {
		const struct profile_sample *sample = &samples[*index];

		if (root_of(frame_names, sample) == interval->root.frame_name)
			count(sweep->by_name, interval, &interval->function,
			      frame_names_leaf(frame_names, sample->stack, sweep->past_kernel),
			      weight_within(profile, sample, from, to));
		if (sample_weight_before(profile, sample, from))
			sweep->overlapping.items[kept++] = *index;
	}
	sweep->overlapping.count = kept;
	return 0;
}

int intervals_fill(interval_list *intervals, const struct frame_names *frame_names, uint16_t event,
		   uint64_t origin, uint64_t length)
{
	const struct bd_profile *profile = frame_names->profile;
	CLEANUP(sweep_deinit)
	struct interval_sweep sweep = {
		.frame_names = frame_names,
		.event = event,
		.past_kernel = frame_names_pass_kernel(profile, event),
		.earlier = profile->samples.count,
		.by_name = calloc(frame_names->all.count, sizeof(*sweep.by_name)),
	};
	uint64_t start = profile->info.start - (profile->info.start - origin) % length;
	uint64_t last = (MAX(profile->info.end, start + 1) - 1 - start) / length;

	if (last >= INTERVALS_MAX)
		return -E2BIG;
	if (!sweep.by_name || vec_reserve(intervals, last + 1))
		return -ENOMEM;
	for (uint64_t i = 0; i <= last; i++)
		intervals->items[intervals->count++] =
			(struct interval){.start = start + i * length};

	/* The first and the last interval also take what lies beyond them, so all add up. */
	for (size_t i = last + 1; i-- > 0;) {
		struct interval *interval = &intervals->items[i];

		if (fill_interval(&sweep, interval, i ? interval->start : 0,
				  i < last ? interval->start + length : UINT64_MAX))
			return -ENOMEM;
	}
	vec_for_each(loss, &profile->losses) {
		if (loss->kind != LOSS_METADATA && loss->event == event && loss->end >= start)
			intervals->items[MIN((loss->end - start) / length, last)].lost +=
				loss->count;
	}
	return 0;
}
