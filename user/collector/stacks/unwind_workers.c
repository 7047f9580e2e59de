#include "collector/stacks/unwind_workers.h"

#include "base/prefetch.h"
#include "collector/stacks/lookahead.h"

/* Samples a second that one thread unwinds with time to spare. */
#define RATE_PER_THREAD 150000
#define THREADS_MAX 7
#define BATCH_RECORDS 1024
#define STEP_RECORDS 32
#define PREFETCH_TURNS 4

int unwind_workers_init(struct unwind_workers *workers, uint64_t full_rate)
{
	unsigned int threads = MIN(full_rate / RATE_PER_THREAD, THREADS_MAX);

	if (!threads)
		return 0;
	workers->batch = malloc(BATCH_RECORDS * sizeof(*workers->batch));
	return workers->batch ? thread_pool_create("bd-unwind", threads, &workers->pool) : -ENOMEM;
}

void unwind_workers_deinit(struct unwind_workers *workers)
{
	thread_pool_destroy(workers->pool);
	free(workers->batch);
}

static bool is_plain(const struct record *record)
{
	const struct sample_record *sample = &record->sample;

	return record->kind == RECORD_SAMPLE && sample->has_user && !sample->interpreted &&
	       !sample->is_32_bit && !sample->is_decoded;
}

/* Returns the depth of a whole stack, or 0. */
static uint32_t unwind(const struct unwind_workers *workers, const struct space_view *view,
		       struct unwound_sample *unwound)
{
	const struct sample_record *sample = &unwound->record->sample;
	const struct mapping *mapping = NULL;
	struct unwind_walk walk;

	unwind_begin(&walk, &sample->registers);
	for (uint32_t depth = 0; depth < UNWOUND_DEPTH_MAX;) {
		uint64_t address = walk.pc - (walk.pc_kind == PC_RETURN);
		struct module_place place;
		bool lost;

		if (!mapping || address < mapping->start || address >= mapping->end)
			mapping = space_view_find(view, address, &lost);
		if (!mapping ||
		    !(module_find_hot(workers->modules, mapping, walk.pc, walk.pc_kind, &place) ||
		      module_find_known(workers->modules, mapping, walk.pc, walk.pc_kind, &place)))
			return 0;
		unwound->frames[depth++] = place.frame;
		if (!unwind_step(&walk, place.rule, &sample->stack))
			return walk.cut || walk.doubtful ? 0 : depth;
	}
	return 0;
}

static void unwind_samples(void *context, size_t first, size_t end)
{
	const struct unwind_workers *workers = context;

	for (struct unwound_sample *at = workers->batch + first; at < workers->batch + end; at++) {
		const struct record *record = at->record;
		struct space_view view;

		if (at + 1 < workers->batch + end && at[1].record->kind == RECORD_SAMPLE)
			lookahead_fetch_for_unwinding(workers->spaces, at[1].record);
		if (!is_plain(record) ||
		    !spaces_peek(workers->spaces, record->space, record->version, &view))
			continue;
		at->mappings = view.mappings;
		at->oldest = view.oldest;
		at->depth = unwind(workers, &view, at);
	}
}

static void fill_batch(struct unwind_workers *workers, struct merge *merge, uint64_t watermark)
{
	for (workers->count = workers->given = 0; workers->count < BATCH_RECORDS;
	     workers->count++) {
		struct unwound_sample *unwound = &workers->batch[workers->count];

		unwound->record = merge_release(merge, watermark, &unwound->late);
		if (!unwound->record)
			break;
		unwound->depth = 0;
	}
	thread_pool_run(workers->pool, workers->count, STEP_RECORDS, unwind_samples, workers);
}

const struct unwound_sample *unwind_workers_next(struct unwind_workers *workers,
						 struct merge *merge, uint64_t watermark)
{
	if (workers->given == workers->count)
		fill_batch(workers, merge, watermark);
	if (workers->given + PREFETCH_TURNS < workers->count) {
		const struct unwound_sample *later =
			&workers->batch[workers->given + PREFETCH_TURNS];

		prefetch_bytes(later, sizeof(*later) / 2);
		lookahead_fetch_for_labelling(workers->spaces, workers->tasks, later->record);
	}
	return workers->given < workers->count ? &workers->batch[workers->given++] : NULL;
}
