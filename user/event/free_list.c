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

void spare_stock_add(struct spare_stock *stock, struct record *record)
{
	if (record->bytes < size_at(0) || record->bytes > size_at(SPARE_SIZES - 1) ||
	    stock->bytes > STOCK_BYTES_MAX) {
		free(record);
		return;
	}
	stock->bytes += record->bytes;
	record_list_push(&stock->by_size[index_within(record->bytes)], record);
}

void spare_stock_clear(struct spare_stock *stock)
{
	for (size_t i = 0; stock->bytes && i < SPARE_SIZES; i++)
		record_list_clear(&stock->by_size[i]);
	stock->bytes = 0;
}

/* Leaves `from` as it is if `to` is full. The newer come first, being likelier still cached. */
static void move_stock(struct spare_stock *to, struct spare_stock *from)
{
	if (to->bytes > STOCK_BYTES_MAX)
		return;
	for (size_t i = 0; i < SPARE_SIZES; i++) {
		record_list_move(&from->by_size[i], &to->by_size[i]);
		record_list_move(&to->by_size[i], &from->by_size[i]);
	}
	to->bytes += from->bytes;
	from->bytes = 0;
}

void spares_return(struct spares *spares, struct spare_stock *stock)
{
	if (spares && stock->bytes) {
		pthread_mutex_lock(&spares->lock);
		move_stock(&spares->returned, stock);
		pthread_mutex_unlock(&spares->lock);
	}
	spare_stock_clear(stock);
}

/* Takes from each size in proportion. */
static void trim(struct spare_stock *stock, size_t bytes)
{
	size_t total = stock->bytes;

	for (size_t i = 0; bytes && i < SPARE_SIZES; i++) {
		struct record_list *list = &stock->by_size[i];
		size_t kept = list->bytes * (total - bytes) / total;

		while (list->bytes > kept) {
			stock->bytes -= list->first->bytes;
			free(record_list_pop(list));
		}
	}
}

void spares_collect(struct spares *spares, uint64_t now)
{
	spares->unneeded = MIN(spares->unneeded, spares->ready.bytes);
	if (now >= spares->next_trim) {
		spares->next_trim = now + TRIM_INTERVAL_NS;
		trim(&spares->ready, spares->unneeded);
		spares->unneeded = SIZE_MAX;
	}
	pthread_mutex_lock(&spares->lock);
	move_stock(&spares->ready, &spares->returned);
	pthread_mutex_unlock(&spares->lock);
}

struct record *spares_create_sample(struct spares *spares, uint64_t time, size_t extra)
{
	size_t wanted = sizeof(struct record) + extra;

	if (!spares || wanted > size_at(SPARE_SIZES - 1))
		return record_create(RECORD_SAMPLE, time, extra);

	size_t index = wanted <= size_at(0) ? 0 : index_within(wanted - 1) + 1;
	struct record_list *list = &spares->ready.by_size[index];
	struct record *record = record_list_pop(list);

	if (!record)
		return record_create(RECORD_SAMPLE, time, size_at(index) - sizeof(*record));
	if (list->first)
		prefetch_bytes(list->first, sizeof(*record));
	spares->ready.bytes -= record->bytes;
	*record = (struct record){
		.bytes = record->bytes, .kind = RECORD_SAMPLE, .time = time, .sample = {0}};
	return record;
}

void spares_deinit(struct spares *spares)
{
	spare_stock_clear(&spares->returned);
	spare_stock_clear(&spares->ready);
}
