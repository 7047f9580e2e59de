#include "collector/pipeline/summing.h"

/* Rows are fewer than the limit by this factor, since all are summed again when a step grows. */
#define ROWS_FRACTION 4
/* So many take a millisecond or two. The rings would wrap while millions were summed at once. */
#define SAMPLES_PER_ROUND 4096
/* This part of those that wait is added, so that summing keeps up even where rounds are few. */
#define BACKLOG_FRACTION 256

bool summing_take(struct summing *summing)
{
	struct context *context = summing->context;
	typeof(context->profile->samples) *samples = &context->profile->samples;
	uint64_t limit = context->options->sample_limit;

	if (!limit || (!summing->rollup.step && samples->count <= limit))
		return false;
	if (!summing->rollup.step) {
		summing->rollup.step = NS_PER_S;
		summing->waiting = *samples;
		memset(samples, 0, sizeof(*samples));
		return true;
	}
	if (context_check(context, vec_append(&summing->waiting, samples->items, samples->count)))
		return false;
	samples->count = 0;
	return true;
}

/* Unlike the rollup's own limit, this takes little time at once, and folds no threads. */
static int make_room(struct summing *summing)
{
	const struct profile_info *info = &summing->sums.info;
	typeof(summing->waiting) *rows = &summing->sums.samples;

	if (rows->count <= summing->row_limit)
		return 0;
	if (summing->rollup.step > info->end - info->start) {
		/* The stacks and threads themselves are so many. */
		summing->row_limit *= 2;
		return 0;
	}
	if (vec_append(&summing->waiting, rows->items, rows->count))
		return -ENOMEM;
	rows->count = 0;
	index_deinit(&summing->rollup.index);
	summing->rollup.step = rollup_next_step(summing->rollup.step);
	return 0;
}

static void sum_some(void *self)
{
	struct summing *summing = self;
	const struct bd_profile *profile = summing->context->profile;
	typeof(summing->waiting) *waiting = &summing->waiting;

	if (!waiting->count)
		return;
	summing->sums.info = profile->info;
	summing->sums.events = profile->events;
	for (size_t left = SAMPLES_PER_ROUND + waiting->count / BACKLOG_FRACTION;
	     left && waiting->count; left--) {
		if (context_check(summing->context,
				  rollup_add(&summing->rollup, &waiting->items[--waiting->count])))
			return;
	}
	context_check(summing->context, make_room(summing));
	if (!waiting->count)
		vec_free(waiting);
}

static int add_all(struct rollup *rollup, const struct profile_sample *samples, size_t count)
{
	int status = 0;

	for (size_t i = 0; i < count && !status; i++)
		status = rollup_add(rollup, &samples[i]);
	return status;
}

int summing_add_to(const struct summing *summing, struct bd_profile *view)
{
	struct bd_profile sums = {view->info, .events = view->events};
	struct rollup all = {&sums, .step = summing->rollup.step};

	if (!all.step)
		return 0;

	int status = add_all(&all, summing->sums.samples.items, summing->sums.samples.count)
			     ?: add_all(&all, summing->waiting.items, summing->waiting.count)
			     ?: add_all(&all, view->samples.items, view->samples.count)
			     ?: vec_push(&sums.coverage,
					 (struct covered_part){sums.info.start, sums.info.end, all.step});

	rollup_finish(&all);
	if (status) {
		vec_free(&sums.samples);
		return status;
	}
	view->samples = sums.samples;
	view->coverage = sums.coverage;
	return 1;
}

static bool is_busy(const void *self)
{
	return ((const struct summing *)self)->waiting.count;
}

static void deinit(void *self)
{
	struct summing *summing = self;

	vec_free(&summing->sums.samples);
	vec_free(&summing->waiting);
	index_deinit(&summing->rollup.index);
}

/* The rows do hold indexes, but a collector with a sample limit has no window. */
PART summing_init(struct summing *summing, struct context *context)
{
	*summing = (struct summing){
		.context = context,
		.rollup.profile = &summing->sums,
		.row_limit = context->options->sample_limit / ROWS_FRACTION + 1,
	};
	return (struct part){summing, .poll = sum_some, .is_busy = is_busy,
			     .remap = part_has_no_indexes, .deinit = deinit};
}
