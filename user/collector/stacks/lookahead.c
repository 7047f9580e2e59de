#include "collector/stacks/lookahead.h"

#include "base/prefetch.h"

#define STACK_BYTES_MAX (4 * KIB)
/* Reading the true number would be a wait of its own. */
#define USUAL_MAPPINGS 32

static const struct record *sample_in(const struct lookahead *ahead, size_t turns)
{
	const struct record *record = ahead->turns[(ahead->given + turns) % LOOKAHEAD_TURNS].record;

	return ahead->given + turns < ahead->taken && record->kind == RECORD_SAMPLE ? record : NULL;
}

void lookahead_fetch_for_labelling(const struct spaces *spaces, const struct tasks *tasks,
				   const struct record *sample)
{
	map_prefetch(&spaces->by_id, sample->space);
	prefetch_bytes(&tasks->slots[task_slot_of(sample->tid)], sizeof(struct task_slot));
}

void lookahead_fetch_for_unwinding(const struct spaces *spaces, const struct record *sample)
{
	const struct space *space = spaces_find(spaces, sample->space);

	if (space && space->mappings)
		prefetch_bytes(space->mappings, USUAL_MAPPINGS * sizeof(struct mapping));
	prefetch_once(sample, MIN(sample->bytes, STACK_BYTES_MAX));
}

/* Each stage reads only what the one before has asked for. */
static void fetch(const struct lookahead *ahead)
{
	const struct record *sample = sample_in(ahead, 3);
	const struct space *space;

	if (sample)
		lookahead_fetch_for_labelling(ahead->spaces, ahead->tasks, sample);
	sample = sample_in(ahead, 2);
	if (sample && (space = spaces_find(ahead->spaces, sample->space)))
		prefetch_bytes(space, sizeof(*space));
	sample = sample_in(ahead, 1);
	if (sample)
		lookahead_fetch_for_unwinding(ahead->spaces, sample);
}

struct record *lookahead_next(struct lookahead *ahead, bool *late)
{
	for (; ahead->taken < ahead->given + LOOKAHEAD_TURNS; ahead->taken++) {
		struct turn *turn = &ahead->turns[ahead->taken % LOOKAHEAD_TURNS];

		turn->record = merge_release(ahead->merge, ahead->watermark, &turn->late);
		if (!turn->record)
			break;
	}
	if (ahead->given == ahead->taken)
		return NULL;
	fetch(ahead);

	const struct turn *turn = &ahead->turns[ahead->given++ % LOOKAHEAD_TURNS];

	*late = turn->late;
	return turn->record;
}
