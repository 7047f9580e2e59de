#include "collector/memory/heap.h"

#include <math.h>
#include <signal.h>
#include <sys/wait.h>

#include "profile/selection.h"

/* The run has gone on without a process after this long, or once others have allocated this. */
#define ENDED_NS NS_PER_S
#define ENDED_BYTES(mean) MAX(MIB, 4 * (mean))
#define AUDIT_PAUSE_NS NS_PER_S
#define SWEEP_PAUSE_NS (60 * NS_PER_S)

enum {
	ROW_NONE = UINT32_MAX - 1, /* there was no memory for it */
	ROW_PENDING,		   /* its stack is being walked */
};

struct held_block {
	uint64_t id, time;
	uint64_t freed; /* set only while its row is pending; it has then left its heap */
	uint32_t row;	/* in the profile's `blocks` */
};

/* The blocks of one address space. The child of a fork starts with none. */
struct heap {
	uint64_t space;
	uint32_t pid;
	struct map blocks; /* by address */
	uint64_t ended;	   /* 0 while its process runs */
	uint64_t allocated_at_end;
	bool outlasts_run; /* its process was asked for by its pid, or was killed */
};

uint64_t block_bytes(const struct sampled_block *block)
{
	/* No allocator hands out more, and sums of weights must not overflow. */
	uint64_t bytes = MIN(block->bytes, 1ULL << 40);

	if (block->poisson_mean <= 1 || !bytes)
		return bytes;
	return llround((double)bytes /
		       -expm1(-(double)bytes / (double)MIN(block->poisson_mean, 1ULL << 40)));
}

/* The caller takes the block out of its heap. NULL is allowed. */
static void release(struct heaps *heaps, struct held_block *block, uint64_t time)
{
	if (!block)
		return;
	time = MAX(time, block->time);
	if (block->row == ROW_PENDING) {
		block->freed = time;
		return;
	}
	if (block->row != ROW_NONE) {
		struct profile_block *row = &heaps->context->profile->blocks.items[block->row];

		row->freed = MAX(time, row->sample.time);
	}
	free(block);
}

static void destroy_heap(struct heaps *heaps, struct heap *heap)
{
	map_for_each(entry, &heap->blocks)
		release(heaps, entry->value, heap->ended);
	map_deinit(&heap->blocks);
	free(heap);
}

static bool is_over(const struct heaps *heaps, const struct heap *heap)
{
	const struct context *context = heaps->context;
	uint64_t now = context->profile->info.end, age = now - MIN(now, heap->ended);

	if (heap->outlasts_run)
		return context->options->window_ns && age > context->options->window_ns;
	return age > ENDED_NS || heaps->allocated - heap->allocated_at_end >=
					 ENDED_BYTES(heaps->hooks->settings.mean);
}

static void note_lost_frees(struct heaps *heaps)
{
	struct loss_causes *causes =
		&heaps->context->profile->events.items[heaps->hooks->settings.heap_event].causes;
	uint64_t lost = heaps->hooks->shared->lost_frees;

	if (lost <= causes->lost_frees)
		return;
	causes->lost_frees = lost;
	heaps->doubted_until = now_ns();
	heaps->needs_audit = true;
}

/* Frees the blocks that BPF no longer holds. Each is dated as early as is possible. */
static void audit_heap(struct heaps *heaps, struct heap *heap)
{
	AUTO_VEC VEC(uint64_t) gone = {0};

	map_for_each(entry, &heap->blocks) {
		if (!memory_hooks_hold(heaps->hooks, (struct block_key){heap->space, entry->key},
				       ((struct held_block *)entry->value)->id))
			context_check(heaps->context, vec_push(&gone, entry->key));
	}
	vec_for_each(address, &gone)
		release(heaps, map_remove(&heap->blocks, *address), heaps->doubted_from);
}

static void end_heap(struct heaps *heaps, struct heap *heap, uint64_t time)
{
	/* This is the last chance, since BPF is about to forget its blocks. */
	note_lost_frees(heaps);
	if (heaps->needs_audit)
		audit_heap(heaps, heap);
	heap->ended = time;
	heap->allocated_at_end = heaps->allocated;
	map_for_each(entry, &heap->blocks)
		memory_hooks_forget(heaps->hooks, (struct block_key){heap->space, entry->key});
}

static bool drop_if_over(void *value, void *heaps)
{
	struct heap *heap = value;

	if (!heap->ended || !is_over(heaps, heap))
		return false;
	destroy_heap(heaps, heap);
	return true;
}

static struct heap *heap_for(struct heaps *heaps, const struct record *record)
{
	struct heap *heap = map_get(&heaps->by_space, record->space);

	if (heap)
		return heap;
	heap = calloc(1, sizeof(*heap));
	if (!heap || map_put(&heaps->by_space, record->space, heap)) {
		free(heap);
		return NULL;
	}
	heap->space = record->space;
	heap->pid = record->pid;
	return heap;
}

struct held_block *heaps_begin(struct heaps *heaps, const struct record *record)
{
	const struct sampled_block *sampled = &record->sample.block;

	if (heaps->context->events[record->sample.event].source != SOURCE_HEAP)
		return NULL;

	struct heap *heap = heap_for(heaps, record);
	struct held_block *block = heap ? malloc(sizeof(*block)) : NULL;

	heaps->allocated += block_bytes(sampled);
	if (heap)
		release(heaps, map_remove(&heap->blocks, sampled->address), record->time);
	if (!block || map_put(&heap->blocks, sampled->address, block)) {
		free(block);
		return NULL;
	}
	*block = (struct held_block){sampled->id, record->time, .row = ROW_PENDING};
	heaps->needs_audit |= record->time <= heaps->doubted_until;
	return block;
}

int heaps_resolve(struct heaps *heaps, struct held_block *block,
		  const struct profile_sample *sample)
{
	typeof(heaps->context->profile->blocks) *rows = &heaps->context->profile->blocks;
	bool is_added = sample && rows->count < ROW_NONE &&
			vec_push(rows, (struct profile_block){*sample, block->freed}) == 0;

	block->row = is_added ? rows->count - 1 : ROW_NONE;
	if (block->freed)
		free(block);
	return is_added || !sample ? 0 : -ENOMEM;
}

static void apply_free(struct heaps *heaps, const struct record *record)
{
	struct heap *heap = map_get(&heaps->by_space, record->space);
	struct held_block *block = heap ? map_remove(&heap->blocks, record->freed.address) : NULL;

	/* Its sample was lost, or it is late and will then seem to be held. */
	if (!block)
		heaps->doubted_until = MAX(heaps->doubted_until, record->time);
	release(heaps, block, record->time);
}

static bool was_asked_for(const struct heaps *heaps, uint32_t pid)
{
	vec_for_each(process, &heaps->targets->processes) {
		if (process->pid == pid)
			return true;
	}
	return false;
}

/* An exec frees the old program's blocks at once. */
static void apply_end(struct heaps *heaps, const struct record *record)
{
	bool is_exit = record->kind == RECORD_EXIT;
	struct heap *heap = NULL;

	map_for_each(entry, &heaps->by_space) {
		struct heap *each = entry->value;

		if (each->pid == record->pid && !each->ended && each->space != record->space)
			heap = each;
	}
	if (!heap)
		return;
	end_heap(heaps, heap, record->time);
	if (!is_exit)
		return destroy_heap(heaps, map_remove(&heaps->by_space, heap->space));
	heap->outlasts_run = was_asked_for(heaps, heap->pid) ||
			     (record->exit.status > 0 && WTERMSIG(record->exit.status) == SIGKILL);
}

static void apply(void *self, const struct record *record)
{
	if (record->kind == RECORD_FREE)
		apply_free(self, record);
	else if (record->kind == RECORD_EXIT || record->kind == RECORD_EXEC)
		apply_end(self, record);
}

static void audit_if_due(struct heaps *heaps, bool at_once)
{
	struct context *context = heaps->context;
	uint64_t now = now_ns();

	note_lost_frees(heaps);
	if (heaps->needs_audit && !at_once && now - heaps->last_audit < AUDIT_PAUSE_NS)
		return;
	map_for_each(entry, &heaps->by_space) {
		if (heaps->needs_audit && !((struct heap *)entry->value)->ended)
			audit_heap(heaps, entry->value);
	}
	if (heaps->needs_audit)
		heaps->last_audit = now_ns();
	heaps->needs_audit = false;
	if (context->watermark > heaps->doubted_until)
		heaps->doubted_from = now;
}

static void publish(void *self, struct bd_stats *stats __attribute__((unused)))
{
	struct heaps *heaps = self;

	if (!heaps->hooks)
		return;
	audit_if_due(heaps, heaps->context->has_request);
	map_remove_if(&heaps->by_space, drop_if_over, heaps);
}

static void end(void *self, uint64_t time __attribute__((unused)))
{
	struct heaps *heaps = self;

	if (heaps->hooks)
		audit_if_due(heaps, true);
	map_remove_if(&heaps->by_space, drop_if_over, heaps);
}

/* A newer address space may be unknown only because its records are still on their way. */
static bool is_gone(uint64_t space, void *self)
{
	const struct heaps *heaps = self;

	return space <= heaps->last_swept_space && !spaces_find(heaps->spaces, space);
}

/* Deals with the processes that ended unseen, and with the blocks whose samples were lost. */
static void prune(void *self, uint64_t time)
{
	struct heaps *heaps = self;

	map_for_each(entry, &heaps->by_space) {
		struct heap *heap = entry->value;

		if (!heap->ended && !spaces_find(heaps->spaces, heap->space))
			end_heap(heaps, heap, time);
	}
	if (!heaps->hooks || time - heaps->last_sweep < SWEEP_PAUSE_NS)
		return;
	if (heaps->last_swept_space)
		memory_hooks_sweep(heaps->hooks, is_gone, heaps);
	heaps->last_sweep = time;
	heaps->last_swept_space = heaps->hooks->shared->last_space;
}

static void remap(void *self, struct selection *selection)
{
	map_for_each(entry, &((struct heaps *)self)->by_space) {
		map_for_each(held, &((struct heap *)entry->value)->blocks) {
			struct held_block *block = held->value;

			if (block->row < ROW_NONE)
				block->row = selection->blocks[block->row]
						     ? selection->blocks[block->row] - 1
						     : ROW_NONE;
		}
	}
}

static int start(void *self)
{
	struct heaps *heaps = self;
	const struct memory_hooks *hooks = capture_facts(heaps->context->capture)->memory;

	heaps->hooks = hooks && hooks->settings.has_heap ? hooks : NULL;
	return 0;
}

static void deinit(void *self)
{
	struct heaps *heaps = self;

	map_for_each(entry, &heaps->by_space)
		destroy_heap(heaps, entry->value);
	map_deinit(&heaps->by_space);
}

PART heaps_init(struct heaps *heaps, struct context *context, const struct spaces *spaces,
		const struct capture_targets *targets)
{
	*heaps = (struct heaps){context, spaces, .targets = targets};
	return (struct part){heaps,	     .start = start, .apply = apply, .publish = publish,
			     .prune = prune, .remap = remap, .end = end,     .deinit = deinit};
}
