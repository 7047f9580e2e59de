#include "merge/merge.h"

#include "base/prefetch.h"
#include "base/util.h"

#define SAMPLE_RANK (1ULL << 63)

/* Compares time and rank as one number, so that it takes no branch. */
static bool comes_before(const struct merge_entry *a, const struct merge_entry *b)
{
	return ((unsigned __int128)a->time << 64 | a->rank) <
	       ((unsigned __int128)b->time << 64 | b->rank);
}

int merge_add(struct merge *merge, struct record *record)
{
	const struct merge_entry entry = {
		.time = record->time,
		.rank = (record->kind == RECORD_SAMPLE ? SAMPLE_RANK : 0) | merge->arrivals++,
		.record = record,
	};

	if (vec_reserve(&merge->heap, 1))
		return -ENOMEM;

	struct merge_entry *heap = merge->heap.items;
	size_t at = merge->heap.count++;

	for (; at && comes_before(&entry, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = entry;
	return 0;
}

struct record *merge_release(struct merge *merge, uint64_t watermark, bool *late)
{
	struct merge_entry *heap = merge->heap.items;

	if (!merge->heap.count || heap[0].time >= watermark) {
		merge->released = MAX(merge->released, watermark);
		return NULL;
	}

	struct record *oldest = heap[0].record;
	uint64_t time = heap[0].time;
	size_t count = --merge->heap.count, at = 0;
	const struct merge_entry moved = heap[count];

	for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
		/* The entry past the last is `moved`, and choosing that ends the loop. */
		child += comes_before(&heap[child + 1], &heap[child]);
		if (!comes_before(&heap[child], &moved))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
	if (count)
		prefetch_bytes(heap[0].record, offsetof(struct record, comm));

	*late = time < merge->released;
	if (!*late)
		merge->released = time;
	return oldest;
}

void merge_deinit(struct merge *merge)
{
	vec_for_each(entry, &merge->heap)
		free(entry->record);
	vec_free(&merge->heap);
}
