#include "collector/stacks/lookahead.h"

#include "base/prefetch.h"
#include "base/thread_pool.h"

/* Samples a second that one thread unwinds with time to spare. */
#define RATE_PER_THREAD 150000
#define WORKERS_MAX 7
#define BATCH_TURNS 1024
/* A worker takes so many turns of the batch at a time. */
#define STEP_TURNS 32
/* This bounds the batch's memory. The pipeline's thread finishes a deeper stack. */
#define WORKER_DEPTH_MAX 256

#define PREFETCH_TURNS 4
#define PREFETCH_STACK_BYTES (4 * KIB)
/* Reading the true number would itself be a cache miss. */
#define PREFETCH_MAPPINGS 32

struct turn {
	struct record *record;
	bool late;
	struct space_view view; /* from spaces_peek(); it is complete only if `walk` has begun */
	struct user_walk walk;
};

static struct turn *turn_at(const struct lookahead *ahead, size_t position)
{
	return &ahead->turns[position & (ahead->size - 1)];
}

/* Returns NULL unless the record that many turns ahead is a sample. */
static const struct turn *sample_in(const struct lookahead *ahead, size_t turns)
{
	const struct turn *turn = turn_at(ahead, ahead->given + turns);

	return ahead->given + turns < ahead->taken && turn->record->kind == RECORD_SAMPLE ? turn
											  : NULL;
}

static void prefetch_for_unwinding(const struct spaces *spaces, const struct record *sample)
{
	const struct space *space = spaces_find(spaces, sample->space);

	if (space && space->mappings)
		prefetch_bytes(space->mappings, PREFETCH_MAPPINGS * sizeof(struct mapping));
	prefetch_once(sample, MIN(sample->bytes, PREFETCH_STACK_BYTES));
}

/* Each stage reads only what the one before has asked for. */
static void prefetch(const struct lookahead *ahead)
{
	const struct turn *turn = sample_in(ahead, 3);
	const struct space *space;

	if (turn) {
		map_prefetch(&ahead->spaces->by_id, turn->record->space);
		prefetch_bytes(&ahead->tasks->slots[task_slot_of(turn->record->tid)],
			       sizeof(struct task_slot));
		prefetch_bytes(turn, offsetof(struct turn, walk.unwind));
	}
	turn = sample_in(ahead, 2);
	if (turn && (space = spaces_find(ahead->spaces, turn->record->space)))
		prefetch_bytes(space, sizeof(*space));
	turn = sample_in(ahead, 1);
	if (turn && turn->view.complete && turn->walk.is_finished) {
		prefetch_bytes(turn->record, sizeof(*turn->record));
		prefetch_bytes(turn->walk.frames.items, turn->walk.frames.count * sizeof(uint32_t));
	} else if (turn) {
		prefetch_for_unwinding(ahead->spaces, turn->record);
	}
}

/* Runs on the workers, and on the pipeline's thread beside them. */
static void begin_walks(void *arg, size_t first, size_t end)
{
	const struct lookahead *ahead = arg;

	for (struct turn *turn = ahead->turns + first; turn < ahead->turns + end; turn++) {
		const struct record *record = turn->record;

		if (turn + 1 < ahead->turns + end && turn[1].record->kind == RECORD_SAMPLE)
			prefetch_for_unwinding(ahead->spaces, turn[1].record);
		if (record->kind != RECORD_SAMPLE ||
		    !spaces_peek(ahead->spaces, record->space, record->version, &turn->view))
			continue;
		user_walk_begin(&turn->walk, record);
		user_walk_cached(&turn->walk, &turn->view, ahead->modules, WORKER_DEPTH_MAX);
	}
}

static void fill_ring(struct lookahead *ahead)
{
	for (; ahead->taken < ahead->given + ahead->size; ahead->taken++) {
		struct turn *turn = turn_at(ahead, ahead->taken);

		turn->record = merge_release(ahead->merge, ahead->context->watermark, &turn->late);
		turn->view.complete = false;
		if (!turn->record)
			break;
	}
}

struct record *lookahead_next(struct lookahead *ahead, bool *late)
{
	if (!ahead->workers) {
		fill_ring(ahead);
	} else if (ahead->given == ahead->taken) {
		ahead->given = ahead->taken = 0;
		fill_ring(ahead);
		thread_pool_run(ahead->workers, ahead->taken, STEP_TURNS, begin_walks, ahead);
	}
	ahead->current = NULL;
	if (ahead->given == ahead->taken)
		return NULL;
	prefetch(ahead);
	ahead->current = turn_at(ahead, ahead->given++);
	*late = ahead->current->late;
	return ahead->current->record;
}

const struct user_walk *lookahead_walk(const struct lookahead *ahead, const struct record *sample,
				       const struct space_view *view)
{
	const struct turn *turn = ahead->current;

	/* The records before it in the batch may have changed the address space. */
	return turn && turn->record == sample && turn->view.complete && view->complete &&
			       turn->view.mappings == view->mappings &&
			       turn->view.oldest == view->oldest
		       ? &turn->walk
		       : NULL;
}

static int start(void *self)
{
	struct lookahead *ahead = self;
	unsigned int workers = MIN(ahead->full_rate / RATE_PER_THREAD, WORKERS_MAX);
	size_t size = workers ? BATCH_TURNS : PREFETCH_TURNS;

	ahead->turns = calloc(size, sizeof(*ahead->turns));
	if (!ahead->turns)
		return -ENOMEM;
	ahead->size = size;
	return workers ? thread_pool_create("bd-unwind", workers, &ahead->workers) : 0;
}

static void publish(void *self, struct bd_stats *stats)
{
	struct lookahead *ahead = self;

	if (ahead->workers)
		stats->cpu_ns += thread_pool_cpu_ns(ahead->workers);
}

static void deinit(void *self)
{
	struct lookahead *ahead = self;

	thread_pool_destroy(ahead->workers);
	for (size_t i = 0; i < ahead->size; i++)
		user_walk_deinit(&ahead->turns[i].walk);
	free(ahead->turns);
}

PART lookahead_init(struct lookahead *ahead, struct context *context, struct merge *merge,
		    const struct spaces *spaces, struct module_cache *modules,
		    const struct tasks *tasks, uint64_t full_rate)
{
	*ahead = (struct lookahead){context, merge, spaces, modules, tasks, .full_rate = full_rate};
	/* Its walks hold frames only within a round, and a profile is replaced between rounds. */
	return (struct part){ahead, .start = start, .publish = publish,
			     .remap = part_has_no_indexes, .deinit = deinit};
}
