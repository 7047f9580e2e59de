#include "collector/lookahead.h"

#include "base/prefetch.h"

#define STACK_BYTES_MAX (4 * KIB)
/* Reading the true number would be a wait of its own. */
#define USUAL_MAPPINGS 32

static const struct record *sample_in(const struct lookahead *ahead, size_t turns)
{
	const struct record *record = ahead->turns[(ahead->given + turns) % LOOKAHEAD_TURNS].record;

	return ahead->given + turns < ahead->taken && record->kind == RECORD_SAMPLE ? record : NULL;
}

/* Each stage reads only what the one before has asked for. */
static void fetch(const struct lookahead *ahead)
{
	const struct record *sample = sample_in(ahead, 3);
	const struct space *space;

	if (sample) {
		map_prefetch(&ahead->spaces->by_id, sample->space);
		prefetch_bytes(&ahead->tasks->slots[task_slot_of(sample->tid)],
			       sizeof(struct task_slot));
	}
	sample = sample_in(ahead, 2);
	if (sample && (space = spaces_find(ahead->spaces, sample->space)))
		prefetch_bytes(space, sizeof(*space));
	sample = sample_in(ahead, 1);
	if (!sample)
		return;
	space = spaces_find(ahead->spaces, sample->space);
	if (space && space->mappings)
		prefetch_bytes(space->mappings, USUAL_MAPPINGS * sizeof(struct mapping));
	prefetch_once(sample, MIN(sample->bytes, STACK_BYTES_MAX));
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
