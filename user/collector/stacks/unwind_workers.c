#include "collector/stacks/unwind_workers.h"

#include "base/prefetch.h"
#include "collector/stacks/lookahead.h"

/* Samples a second that one thread unwinds with time to spare. */
#define RATE_PER_THREAD 150000
#define THREADS_MAX 7
#define BATCH_RECORDS 1024
#define STEP_RECORDS 32
#define PREFETCH_TURNS 4

int scouts_init(struct scouts *scouts, uint64_t full_rate)
{
	unsigned int threads = MIN(full_rate / RATE_PER_THREAD, THREADS_MAX);

	if (!threads)
		return 0;
	scouts->batch = malloc(BATCH_RECORDS * sizeof(*scouts->batch));
	return scouts->batch ? crew_create("bd-unwind", threads, &scouts->crew) : -ENOMEM;
}

void scouts_deinit(struct scouts *scouts)
{
	crew_destroy(scouts->crew);
	free(scouts->batch);
}

static bool is_plain(const struct record *record)
{
	const struct sample_record *sample = &record->sample;

	return record->kind == RECORD_SAMPLE && sample->has_user && !sample->interpreted &&
	       !sample->is_32_bit && !sample->is_decoded;
}

/* Returns the depth of a whole stack, or 0. */
static uint32_t unwind(const struct scouts *scouts, const struct space_view *view,
		       struct scouted *scouted)
{
	const struct sample_record *sample = &scouted->record->sample;
	const struct mapping *mapping = NULL;
	struct unwind_walk walk;

	unwind_begin(&walk, &sample->registers);
	for (uint32_t depth = 0; depth < SCOUTED_DEPTH_MAX;) {
		uint64_t address = walk.pc - (walk.pc_kind == PC_RETURN);
		struct code_place place;
		bool lost;

		if (!mapping || address < mapping->start || address >= mapping->end)
			mapping = space_view_find(view, address, &lost);
		if (!mapping ||
		    !(code_find_hot(scouts->code, mapping, walk.pc, walk.pc_kind, &place) ||
		      code_find_known(scouts->code, mapping, walk.pc, walk.pc_kind, &place)))
			return 0;
		scouted->frames[depth++] = place.frame;
		if (!unwind_step(&walk, place.rule, &sample->stack))
			return walk.cut || walk.doubtful ? 0 : depth;
	}
	return 0;
}

static void scout(void *context, size_t first, size_t end)
{
	const struct scouts *scouts = context;

	for (struct scouted *at = scouts->batch + first; at < scouts->batch + end; at++) {
		const struct record *record = at->record;
		struct space_view view;

		if (at + 1 < scouts->batch + end && at[1].record->kind == RECORD_SAMPLE)
			lookahead_fetch_for_unwinding(scouts->spaces, at[1].record);
		if (!is_plain(record) ||
		    !spaces_peek(scouts->spaces, record->space, record->version, &view))
			continue;
		at->mappings = view.mappings;
		at->oldest = view.oldest;
		at->depth = unwind(scouts, &view, at);
	}
}

static void fill_batch(struct scouts *scouts, struct merge *merge, uint64_t watermark)
{
	for (scouts->count = scouts->given = 0; scouts->count < BATCH_RECORDS; scouts->count++) {
		struct scouted *scouted = &scouts->batch[scouts->count];

		scouted->record = merge_release(merge, watermark, &scouted->late);
		if (!scouted->record)
			break;
		scouted->depth = 0;
	}
	crew_run(scouts->crew, scouts->count, STEP_RECORDS, scout, scouts);
}

const struct scouted *scouts_next(struct scouts *scouts, struct merge *merge, uint64_t watermark)
{
	if (scouts->given == scouts->count)
		fill_batch(scouts, merge, watermark);
	if (scouts->given + PREFETCH_TURNS < scouts->count) {
		const struct scouted *later = &scouts->batch[scouts->given + PREFETCH_TURNS];

		prefetch_bytes(later, sizeof(*later) / 2);
		lookahead_fetch_for_labelling(scouts->spaces, scouts->tasks, later->record);
	}
	return scouts->given < scouts->count ? &scouts->batch[scouts->given++] : NULL;
}
