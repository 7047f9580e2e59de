#include "profile/rollup.h"

#include "base/intern.h"
#include "profile/clip.h"

/* When rows are too many, threads give way before steps grow beyond this. */
#define STEP_WITH_THREADS_MAX (10 * NS_PER_S)
/* The earliest piece of a wait that is longer than so many steps takes the rest. */
#define WAIT_PIECES_MAX 1024

void rollup_deinit(struct rollup *rollup)
{
	bd_profile_destroy(TAKE(rollup->profile));
	index_deinit(&rollup->index);
}

void rollup_fold_task(const struct rollup *rollup, struct profile_task *task)
{
	if (rollup->folding >= FOLD_THREADS)
		task->tid = 0;
	if (rollup->folding >= FOLD_PROCESSES)
		task->pid = 0;
}

static int add_to_row(struct rollup *rollup, const struct profile_sample *sample, uint64_t start,
		      uint64_t weight, uint64_t count)
{
	typeof(rollup->profile->samples) *rows = &rollup->profile->samples;
	uint64_t hash =
		hash_pair((uint64_t)sample->task << 32 | sample->stack, start + sample->event);
	int at = vec_find(known, rows, &rollup->index, hash,
			  known->time == start && known->stack == sample->stack &&
				  known->task == sample->task && known->event == sample->event);

	if (at < 0) {
		const struct profile_sample fresh = {.time = start,
						     .stack = sample->stack,
						     .task = sample->task,
						     .event = sample->event,
						     .summed = 1};

		at = vec_push_indexed(rows, &rollup->index, hash, fresh);
	}
	if (at < 0)
		return at;
	rows->items[at].weight += weight;
	rows->items[at].summed = MIN(rows->items[at].summed + count, UINT32_MAX);
	return 0;
}

/* A wait is shared among the steps that it lasted through, and counts as a sample of the last. */
static int sum_sample(struct rollup *rollup, const struct profile_sample *sample)
{
	const struct bd_profile *profile = rollup->profile;
	uint64_t start = sample->time - sample->time % rollup->step;
	uint64_t left = sample->weight, count = sample_count(sample);

	for (size_t piece = 1;; piece++, start -= rollup->step, count = 0) {
		uint64_t earlier = start > profile->info.start && piece < WAIT_PIECES_MAX
					   ? sample_weight_before(profile, sample, start)
					   : 0;
		int err = add_to_row(rollup, sample, start, left - earlier, count);

		if (err || !earlier)
			return err;
		left = earlier;
	}
}

static int sum_again(struct rollup *rollup)
{
	typeof(rollup->profile->samples) *rows = &rollup->profile->samples;
	AUTO_FREE struct profile_sample *old = rows->items;
	size_t count = rows->count;
	int err = 0;

	memset(rows, 0, sizeof(*rows));
	index_deinit(&rollup->index);
	for (size_t i = 0; i < count && !err; i++)
		err = sum_sample(rollup, &old[i]);
	return err;
}

int rollup_rewrite_tasks(struct rollup *rollup, task_adapter_fn *adapt, void *context)
{
	struct bd_profile *profile = rollup->profile;
	size_t count = profile->tasks.count;
	AUTO_FREE uint32_t *moved = calloc(count + 1, sizeof(*moved));

	if (!moved)
		return -ENOMEM;
	/* No task moves to a later place, so the table is rebuilt in place. */
	profile->tasks.count = 0;
	index_deinit(&profile->task_index);
	for (size_t i = 0; i < count; i++) {
		struct profile_task task = profile->tasks.items[i];
		int at = adapt(&task, context) ?: profile_intern_task(profile, &task);

		if (at < 0)
			return at;
		moved[i] = at;
	}
	vec_for_each(sample, &profile->samples)
		sample->task = moved[sample->task];
	vec_for_each(block, &profile->blocks)
		block->sample.task = moved[block->sample.task];
	return rollup->step ? sum_again(rollup) : 0;
}

static int fold_task(struct profile_task *task, void *rollup)
{
	rollup_fold_task(rollup, task);
	return 0;
}

int rollup_fold(struct rollup *rollup, enum task_folding folding)
{
	struct profile_info *info = &rollup->profile->info;

	rollup->folding = folding;
	info->folding = MAX(info->folding, folding);
	return rollup_rewrite_tasks(rollup, fold_task, rollup);
}

uint64_t rollup_next_step(uint64_t step)
{
	static const uint32_t seconds[] = {1, 10, 60, 600, 1800, 3600, 14400, 43200, 86400};

	for (size_t i = 0; i < ARRAY_SIZE(seconds); i++) {
		if (seconds[i] * NS_PER_S > step)
			return seconds[i] * NS_PER_S;
	}
	return 2 * step;
}

static int shrink(struct rollup *rollup)
{
	const struct bd_profile *profile = rollup->profile;
	int err = 0;

	while (!err && profile->samples.count > rollup->row_limit - rollup->row_limit / 4) {
		bool is_one_step = rollup->step > profile->info.end - profile->info.start;

		if (rollup->folding < FOLD_THREADS &&
		    (rollup->step >= STEP_WITH_THREADS_MAX || is_one_step)) {
			err = rollup_fold(rollup, FOLD_THREADS);
		} else if (!is_one_step) {
			rollup->step = rollup_next_step(rollup->step);
			err = sum_again(rollup);
		} else if (rollup->folding < FOLD_PROCESSES) {
			err = rollup_fold(rollup, FOLD_PROCESSES);
		} else {
			/* The stacks themselves are so many. */
			rollup->row_limit *= 2;
		}
	}
	return err;
}

int rollup_add(struct rollup *rollup, const struct profile_sample *sample)
{
	struct bd_profile *profile = rollup->profile;
	int err = rollup->step ? sum_sample(rollup, sample) : vec_push(&profile->samples, *sample);

	if (err || !rollup->row_limit || profile->samples.count <= rollup->row_limit)
		return err;
	return shrink(rollup);
}

/* Within a step, this order compresses best. */
static int compare_rows(const void *left, const void *right)
{
	const struct profile_sample *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->stack, b->stack) ?: COMPARE(a->task, b->task);
}

void rollup_finish(struct rollup *rollup)
{
	struct bd_profile *profile = rollup->profile;

	index_deinit(&rollup->index);
	vec_for_each(sample, &profile->samples)
		sample->time = MAX(sample->time, profile->info.start);
	if (rollup->step)
		vec_sort(&profile->samples, compare_rows);
	else
		profile_sort_samples(profile);
}
