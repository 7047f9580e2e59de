#include "event/free_list.h"

#include "base/prefetch.h"
#include "base/util.h"

#define SMALLEST_SHIFT 9
/* The most that one stock holds. */
#define STOCK_BYTES_MAX (256 * MIB)
/* This often what has not been needed is freed, so that the memory of a burst does not stay. */
#define TRIM_INTERVAL_NS (2 * NS_PER_S)

static size_t size_at(size_t index)
{
	return (4 + index % 4) << (SMALLEST_SHIFT - 2 + index / 4);
}

/* Of the largest size that `bytes` reaches, which must be at least the smallest. */
static size_t index_within(size_t bytes)
{
	size_t shift = 63 - __builtin_clzll(bytes);

	return (shift - SMALLEST_SHIFT) * 4 + (bytes >> (shift - 2) & 3);
}

void free_cache_add(struct free_cache *stock, struct record *record)
{
	if (record->bytes < size_at(0) || record->bytes > size_at(FREE_LIST_SIZES - 1) ||
	    stock->bytes > STOCK_BYTES_MAX) {
		free(record);
		return;
	}
	stock->bytes += record->bytes;
	record_list_push(&stock->by_size[index_within(record->bytes)], record);
}

void free_cache_clear(struct free_cache *stock)
{
	for (size_t i = 0; stock->bytes && i < FREE_LIST_SIZES; i++)
		record_list_clear(&stock->by_size[i]);
	stock->bytes = 0;
}

/* Leaves `from` as it is if `to` is full. The newer come first, being likelier still cached. */
static void move_stock(struct free_cache *to, struct free_cache *from)
{
	if (to->bytes > STOCK_BYTES_MAX)
		return;
	for (size_t i = 0; i < FREE_LIST_SIZES; i++) {
		record_list_move(&from->by_size[i], &to->by_size[i]);
		record_list_move(&to->by_size[i], &from->by_size[i]);
	}
	to->bytes += from->bytes;
	from->bytes = 0;
}

void free_list_return(struct free_list *free_list, struct free_cache *stock)
{
	if (free_list && stock->bytes) {
		pthread_mutex_lock(&free_list->lock);
		move_stock(&free_list->returned, stock);
		pthread_mutex_unlock(&free_list->lock);
	}
	free_cache_clear(stock);
}

/* Takes from each size in proportion. */
static void trim(struct free_cache *stock, size_t bytes)
{
	size_t total = stock->bytes;

	for (size_t i = 0; bytes && i < FREE_LIST_SIZES; i++) {
		struct record_list *list = &stock->by_size[i];
		size_t kept = list->bytes * (total - bytes) / total;

		while (list->bytes > kept) {
			stock->bytes -= list->first->bytes;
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
	pthread_mutex_lock(&free_list->lock);
	move_stock(&free_list->ready, &free_list->returned);
	pthread_mutex_unlock(&free_list->lock);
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

void free_list_deinit(struct free_list *free_list)
{
	free_cache_clear(&free_list->returned);
	free_cache_clear(&free_list->ready);
}
