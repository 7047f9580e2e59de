#include "collector/stacks/lookahead.h"

#include "base/prefetch.h"
#include "base/thread_pool.h"

/* Samples a second that one thread unwinds with time to spare. */
#define RATE_PER_THREAD 150000
#define WORKERS_MAX 7
#define BATCH_RECORDS 1024
/* A worker takes this many records of the batch at a time. */
#define STEP_RECORDS 32
/* This bounds the batch's memory. The pipeline's thread finishes a deeper stack. */
#define WORKER_DEPTH_MAX 256

#define PREFETCH_RECORDS 4
#define PREFETCH_STACK_BYTES (4 * KIB)
/* A guess, since reading the true number of mappings would itself be a cache miss. */
#define PREFETCH_MAPPINGS 32

struct lookahead_slot {
	struct record *record;
	bool late;
	struct space_view view; /* from spaces_peek(); it is complete only if `walk` has begun */
	struct user_walk walk;
};

static struct lookahead_slot *slot_at(const struct lookahead *ahead, size_t position)
{
	return &ahead->slots[position & (ahead->size - 1)];
}

/* Returns NULL unless the record that many places ahead is a sample. */
static const struct lookahead_slot *sample_in(const struct lookahead *ahead, size_t distance)
{
	const struct lookahead_slot *slot = slot_at(ahead, ahead->given + distance);

	return ahead->given + distance < ahead->taken && slot->record->kind == RECORD_SAMPLE ? slot
											     : NULL;
}

static void prefetch_for_unwinding(const struct spaces *spaces, const struct record *sample)
{
	const struct space *space = spaces_find(spaces, sample->space);

	if (space && space->mappings)
		prefetch_bytes(space->mappings, PREFETCH_MAPPINGS * sizeof(struct mapping));
	prefetch_once(sample, MIN(sample->bytes, PREFETCH_STACK_BYTES));
}

/* Prefetches in three stages. Each reads only what the stage before it has prefetched. */
static void prefetch(const struct lookahead *ahead)
{
	const struct lookahead_slot *slot = sample_in(ahead, 3);
	const struct space *space;

	if (slot) {
		map_prefetch(&ahead->spaces->by_id, slot->record->space);
		prefetch_bytes(&ahead->tasks->slots[task_slot_of(slot->record->tid)],
			       sizeof(struct task_slot));
		prefetch_bytes(slot, offsetof(struct lookahead_slot, walk.unwind));
	}
	slot = sample_in(ahead, 2);
	if (slot && (space = spaces_find(ahead->spaces, slot->record->space)))
		prefetch_bytes(space, sizeof(*space));
	slot = sample_in(ahead, 1);
	if (slot && slot->view.complete && slot->walk.is_finished) {
		prefetch_bytes(slot->record, sizeof(*slot->record));
		prefetch_bytes(slot->walk.frames.items, slot->walk.frames.count * sizeof(uint32_t));
	} else if (slot) {
		prefetch_for_unwinding(ahead->spaces, slot->record);
	}
}

/* Runs on the workers, and on the pipeline's thread beside them. */
static void begin_walks(void *arg, size_t first, size_t end)
{
	const struct lookahead *ahead = arg;

	for (struct lookahead_slot *slot = ahead->slots + first; slot < ahead->slots + end;
	     slot++) {
		const struct record *record = slot->record;

		if (slot + 1 < ahead->slots + end && slot[1].record->kind == RECORD_SAMPLE)
			prefetch_for_unwinding(ahead->spaces, slot[1].record);
		if (record->kind != RECORD_SAMPLE ||
		    !spaces_peek(ahead->spaces, record->space, record->version, &slot->view))
			continue;
		user_walk_begin(&slot->walk, record);
		user_walk_cached(&slot->walk, &slot->view, ahead->modules, WORKER_DEPTH_MAX);
	}
}

static void fill_ring(struct lookahead *ahead)
{
	for (; ahead->taken < ahead->given + ahead->size; ahead->taken++) {
		struct lookahead_slot *slot = slot_at(ahead, ahead->taken);

		slot->record = merge_release(ahead->merge, ahead->context->watermark, &slot->late);
		slot->view.complete = false;
		if (!slot->record)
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
		thread_pool_run(ahead->workers, ahead->taken, STEP_RECORDS, begin_walks, ahead);
	}
	ahead->current = NULL;
	if (ahead->given == ahead->taken)
		return NULL;
	prefetch(ahead);
	ahead->current = slot_at(ahead, ahead->given++);
	*late = ahead->current->late;
	return ahead->current->record;
}

const struct user_walk *lookahead_walk(const struct lookahead *ahead, const struct record *sample,
				       const struct space_view *view)
{
	const struct lookahead_slot *slot = ahead->current;

	/* The records before it in the batch may have changed the address space. */
	return slot && slot->record == sample && slot->view.complete && view->complete &&
			       slot->view.mappings == view->mappings &&
			       slot->view.oldest == view->oldest
		       ? &slot->walk
		       : NULL;
}

static int start(void *self)
{
	struct lookahead *ahead = self;
	unsigned int workers = MIN(ahead->full_rate / RATE_PER_THREAD, WORKERS_MAX);
	size_t size = workers ? BATCH_RECORDS : PREFETCH_RECORDS;

	ahead->slots = calloc(size, sizeof(*ahead->slots));
	if (!ahead->slots)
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

/* The workers' walks hold frames, but the ring is empty by the time the profile is replaced. */
static void remap(void *self, struct selection *selection __attribute__((unused)))
{
	const struct lookahead *ahead = self;

	ASSERT(ahead->given == ahead->taken);
}

static void deinit(void *self)
{
	struct lookahead *ahead = self;

	thread_pool_destroy(ahead->workers);
	for (size_t i = 0; i < ahead->size; i++)
		user_walk_deinit(&ahead->slots[i].walk);
	free(ahead->slots);
}

PART lookahead_init(struct lookahead *ahead, struct context *context, struct merge *merge,
		    const struct spaces *spaces, struct module_cache *modules,
		    const struct tasks *tasks, uint64_t full_rate)
{
	*ahead = (struct lookahead){context, merge, spaces, modules, tasks, .full_rate = full_rate};
	return (struct part){ahead, .start = start, .publish = publish, .remap = remap,
			     .deinit = deinit};
}
