#include "collector/pipeline/window.h"

#include "profile/heap.h"
#include "profile/selection.h"

/* Between two copies, the profile outgrows the window by up to 1 / SPARE_FRACTION. */
#define SPARE_FRACTION 4
#define COPY_PAUSE_NS (2 * NS_PER_S)

uint64_t window_start(const struct window *window, uint64_t start, uint64_t time)
{
	uint64_t length = window->context->options->window_ns;

	if (!length)
		return start;
	return MAX(MAX(start, window->floor), time - MIN(time, length));
}

size_t window_count_older(const struct window *window, uint64_t time)
{
	size_t count = 0;

	for (size_t i = 0; i < WINDOW_MARKS; i++) {
		if (window->marks[i].time < time)
			count = MAX(count, window->marks[i].count);
	}
	return count;
}

static bool is_recent(const struct bd_profile *profile, const struct profile_sample *sample,
		      void *start)
{
	(void)profile;
	return sample->time >= *(const uint64_t *)start;
}

/*
 * Gives up the oldest quarter of the samples, which are in order but for a few. If a heap's blocks
 * are more, it gives up a quarter of the time.
 */
static void evict(struct window *window, const struct bd_profile *profile, uint64_t start)
{
	uint64_t floor =
		profile->blocks.count > profile->samples.count
			? start + (profile->info.end - MIN(start, profile->info.end)) /
					  SPARE_FRACTION
			: profile->samples.items[profile->samples.count / SPARE_FRACTION].time + 1;

	if (floor <= start)
		return;
	window->floor = floor;
	vec_for_each(sample, &profile->samples)
		window->evicted += sample->time >= start && sample->time < floor;
}

/* Counts as evicted the samples that were finished after the floor had passed them. */
static void count_late(struct window *window)
{
	const struct bd_profile *profile = window->context->profile;
	uint64_t due =
		profile->info.end - MIN(profile->info.end, window->context->options->window_ns);

	for (; window->floor > due && window->checked < profile->samples.count; window->checked++) {
		uint64_t time = profile->samples.items[window->checked].time;

		window->evicted += time >= due && time < window->floor;
	}
}

static void publish(void *self, struct bd_stats *stats)
{
	struct window *window = self;
	uint64_t now = now_ns();

	window->marks[now / NS_PER_S % WINDOW_MARKS] =
		(struct window_mark){now, window->context->profile->samples.count};
	count_late(window);
	stats->window_evicted = window->evicted;
}

static void replace_profile(struct context *context, uint64_t start)
{
	struct selection selection;

	profile_carry_blocks(context->profile, start);
	if (selection_begin(&selection, context->profile, is_recent, &start)) {
		call_parts(context, remap, &selection);
		/* Even a copy that lacks something must be used, since the parts refer to it. */
		bd_profile_destroy(context->profile);
		context->profile = TAKE(selection.to);
		profile_drop_losses(context->profile, start);
	}
	if (selection.failed)
		context_check(context, -ENOMEM);
	selection_end(&selection);
}

static void copy_if_due(void *self)
{
	struct window *window = self;
	struct context *context = window->context;
	const struct bd_options *options = context->options;
	const struct bd_profile *profile = context->profile;

	/* A request may hold indexes, and has no way to remap them. */
	if (!options->window_ns || !context->sampling || !context->has_published ||
	    context->has_request)
		return;

	uint64_t start = window_start(window, profile->info.start, profile->info.end);
	uint64_t pause = MAX(COPY_PAUSE_NS, options->window_ns / SPARE_FRACTION);

	count_late(window);
	if ((profile->samples.count || profile->blocks.count) &&
	    profile_bytes(profile) > options->window_bytes)
		evict(window, profile, start);
	else if (start == profile->info.start || context->now < window->last_copied + pause)
		return;
	window->last_copied = context->now;
	replace_profile(context, MAX(start, window->floor));
	memset(window->marks, 0, sizeof(window->marks));
	window->checked = context->profile->samples.count;
}

PART window_init(struct window *window, struct context *context)
{
	*window = (struct window){.context = context};
	return (struct part){window, .publish = publish, .flush = copy_if_due,
			     .remap = part_has_no_indexes};
}
