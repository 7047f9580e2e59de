#include "collector/pipeline/window.h"

#include "collector/pipeline/pipeline.h"

/* The profile holds up to this fraction more than the window, between two copies. */
#define SPARE_FRACTION 4
#define COPY_PAUSE_NS (2 * NS_PER_S)

uint64_t window_start(const struct window *window, uint64_t start, uint64_t time)
{
	if (!window->length_ns)
		return start;
	return MAX(MAX(start, window->floor), time - MIN(time, window->length_ns));
}

static bool is_recent(const struct bd_profile *profile, const struct profile_sample *sample,
		      void *start)
{
	(void)profile;
	return sample->time >= *(const uint64_t *)start;
}

/* Gives up the oldest quarter of the samples, which are in order but for a few. */
static void evict(struct window *window, const struct bd_profile *profile, uint64_t start)
{
	uint64_t floor = profile->samples.items[profile->samples.count / SPARE_FRACTION].time + 1;

	if (floor <= start)
		return;
	window->floor = floor;
	vec_for_each(sample, &profile->samples)
		window->evicted += sample->time >= start && sample->time < floor;
}

void window_count_late(struct window *window, const struct bd_profile *profile)
{
	uint64_t due = profile->info.end - MIN(profile->info.end, window->length_ns);

	for (; window->floor > due && window->checked < profile->samples.count; window->checked++) {
		uint64_t time = profile->samples.items[window->checked].time;

		window->evicted += time >= due && time < window->floor;
	}
}

static void replace_profile(struct pipeline *pipeline, uint64_t start)
{
	struct context *context = &pipeline->context;
	struct selection selection;
	bool remapped = selection_begin(&selection, context->profile, is_recent, &start);

	if (remapped) {
		walker_remap(&pipeline->walker, &selection);
		waits_remap(&pipeline->waits, &selection);
		live_remap(&pipeline->live, &selection);
		module_cache_remap(&pipeline->modules, &selection);
		jit_remap(&pipeline->jit, &selection);
		kernel_frames_forget(&pipeline->kernel);
		tasks_forget(&pipeline->tasks);
		aux_chunks_forget(&pipeline->aux);
	}
	/* Even a copy that lacks something must be used now, since the indexes are its own. */
	struct bd_profile *copy = remapped ? TAKE(selection.to) : NULL;

	if (selection.failed)
		context_check(context, -ENOMEM);
	selection_end(&selection);
	if (!copy)
		return;
	profile_drop_losses(copy, start);
	bd_profile_destroy(context->profile);
	context->profile = copy;
}

void window_poll(struct pipeline *pipeline)
{
	struct window *window = &pipeline->window;
	const struct bd_profile *profile = pipeline->context.profile;
	uint64_t now = pipeline->context.now;

	/* A request may be counting on the indexes as they are. */
	if (!window->length_ns || !pipeline->sampling || pipeline->request)
		return;

	uint64_t start = window_start(window, profile->info.start, profile->info.end);
	bool too_large = profile->samples.count && profile_bytes(profile) > window->bytes_max;

	window_count_late(window, profile);
	if (too_large)
		evict(window, profile, start);
	else if (start == profile->info.start ||
		 now < window->last_copied + MAX(COPY_PAUSE_NS, window->length_ns / SPARE_FRACTION))
		return;
	window->last_copied = now;
	replace_profile(pipeline, MAX(start, window->floor));
	window->checked = pipeline->context.profile->samples.count;
}
