#include "analysis/timeline.h"

#include "base/util.h"

/* Above the highest id that the kernel gives a thread. */
#define FIRST_IDLE_THREAD 5000000

uint32_t timeline_thread(const struct bd_profile *profile, const struct profile_sample *sample)
{
	uint32_t tid = profile->tasks.items[sample->task].tid;

	return tid ? tid : FIRST_IDLE_THREAD + (uint32_t)sample->cpu;
}

static int compare_tracks(const struct bd_profile *profile, const struct profile_sample *a,
			  const struct profile_sample *b)
{
	const struct profile_task *tasks = profile->tasks.items;

	return COMPARE(a->event, b->event) ?: COMPARE(tasks[a->task].pid, tasks[b->task].pid) ?: COMPARE(timeline_thread(profile, a), timeline_thread(profile, b));
}

bool timeline_same_track(const struct bd_profile *profile, const struct profile_sample *a,
			 const struct profile_sample *b)
{
	return compare_tracks(profile, a, b) == 0;
}

static int compare_samples(const void *left, const void *right, void *context)
{
	const struct bd_profile *profile = context;
	const struct profile_sample *a = &profile->samples.items[*(const uint32_t *)left];
	const struct profile_sample *b = &profile->samples.items[*(const uint32_t *)right];

	return compare_tracks(profile, a, b) ?: COMPARE(a->time, b->time) ?: COMPARE(a, b);
}

uint32_t *timeline_order(const struct bd_profile *profile)
{
	size_t count = profile->samples.count;
	uint32_t *order = count < UINT32_MAX ? calloc(count + 1, sizeof(*order)) : NULL;

	if (!order)
		return NULL;
	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_samples, (void *)profile);
	return order;
}

int timeline_totals(const struct bd_profile *profile, uint64_t most_frames, total_list *runs)
{
	AUTO_FREE uint32_t *order = timeline_order(profile);
	uint64_t frames = 0;

	if (!order)
		return -ENOMEM;
	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample *sample = &profile->samples.items[order[i]];
		struct total *last = runs->count ? &runs->items[runs->count - 1] : NULL;

		if (last && last->stack == sample->stack && last->task == sample->task &&
		    last->event == sample->event) {
			last->weight += sample->weight;
			continue;
		}
		frames += profile->stacks.items[sample->stack].depth + 1;
		if (frames > most_frames)
			return -E2BIG;
		if (vec_push(runs, (struct total){.weight = sample->weight,
						  .stack = sample->stack,
						  .task = sample->task,
						  .event = sample->event}))
			return -ENOMEM;
	}
	return 0;
}
