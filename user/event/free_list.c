#include "event/free_list.h"

#include "base/prefetch.h"
#include "base/thread.h"
#include "base/util.h"

#define SMALLEST_SHIFT 9
#define CACHE_BYTES_MAX (256 * MIB)
/* Memory that was not needed for this long is freed, so that a burst leaves none behind. */
#define TRIM_INTERVAL_NS (2 * NS_PER_S)

static size_t size_at(size_t index)
{
	return (4 + index % 4) << (SMALLEST_SHIFT - 2 + index / 4);
}

/* The index of the largest size that fits in `bytes`, which is at least size_at(0). */
static size_t index_within(size_t bytes)
{
	size_t shift = 63 - __builtin_clzll(bytes);

	return (shift - SMALLEST_SHIFT) * 4 + (bytes >> (shift - 2) & 3);
}

void free_cache_add(struct free_cache *cache, struct record *record)
{
	if (record->bytes < size_at(0) || record->bytes > size_at(FREE_LIST_SIZES - 1) ||
	    cache->bytes > CACHE_BYTES_MAX) {
		free(record);
		return;
	}
	cache->bytes += record->bytes;
	record_list_push(&cache->by_size[index_within(record->bytes)], record);
}

void free_cache_clear(struct free_cache *cache)
{
	for (size_t i = 0; cache->bytes && i < FREE_LIST_SIZES; i++)
		record_list_clear(&cache->by_size[i]);
	cache->bytes = 0;
}

/* Does nothing if `to` is full. The newer records go first, as the CPU may still cache them. */
static void move_cache(struct free_cache *to, struct free_cache *from)
{
	if (to->bytes > CACHE_BYTES_MAX)
		return;
	for (size_t i = 0; i < FREE_LIST_SIZES; i++) {
		record_list_move(&from->by_size[i], &to->by_size[i]);
		record_list_move(&to->by_size[i], &from->by_size[i]);
	}
	to->bytes += from->bytes;
	from->bytes = 0;
}

void free_list_return(struct free_list *free_list, struct free_cache *cache)
{
	if (free_list && cache->bytes) {
		AUTO_LOCK(&free_list->lock);
		move_cache(&free_list->returned, cache);
	}
	free_cache_clear(cache);
}

/* Frees about `bytes`, taking the same share from each size. */
static void trim(struct free_cache *cache, size_t bytes)
{
	size_t total = cache->bytes;

	for (size_t i = 0; bytes && i < FREE_LIST_SIZES; i++) {
		struct record_list *list = &cache->by_size[i];
		size_t kept = list->bytes * (total - bytes) / total;

		while (list->bytes > kept) {
			cache->bytes -= list->first->bytes;
			free(record_list_pop(list));
		}
	}
}

void free_list_collect(struct free_list *free_list, uint64_t now)
{
	free_list->unneeded = MIN(free_list->unneeded, free_list->ready.bytes);
	if (now >= free_list->next_trim) {
		free_list->next_trim = now + TRIM_INTERVAL_NS;
		trim(&free_list->ready, free_list->unneeded);
		free_list->unneeded = SIZE_MAX;
	}
	AUTO_LOCK(&free_list->lock);
	move_cache(&free_list->ready, &free_list->returned);
}

struct record *free_list_create_sample(struct free_list *free_list, uint64_t time, size_t extra)
{
	size_t wanted = sizeof(struct record) + extra;

	if (!free_list || wanted > size_at(FREE_LIST_SIZES - 1))
		return record_create(RECORD_SAMPLE, time, extra);

	size_t index = wanted <= size_at(0) ? 0 : index_within(wanted - 1) + 1;
	struct record_list *list = &free_list->ready.by_size[index];
	struct record *record = record_list_pop(list);

	if (!record)
		return record_create(RECORD_SAMPLE, time, size_at(index) - sizeof(*record));
	if (list->first)
		prefetch_bytes(list->first, sizeof(*record));
	free_list->ready.bytes -= record->bytes;
	*record = (struct record){
		.bytes = record->bytes, .kind = RECORD_SAMPLE, .time = time, .sample = {0}};
	return record;
}

void free_list_init(struct free_list *free_list)
{
	*free_list = (struct free_list){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void free_list_deinit(struct free_list *free_list)
{
	free_cache_clear(&free_list->returned);
	free_cache_clear(&free_list->ready);
}
