#include "aux/area.h"

#include "base/assert.h"
#include "base/util.h"

/* The size of `mark`, which is more than any driver's padding. */
#define MARK_BYTES (4 * KIB)

void aux_area_init(struct aux_area *area, struct perf_event_mmap_page *control,
		   const uint8_t *bytes, size_t size, uint64_t now)
{
	ASSERT(size && !(size & (size - 1)));
	*area = (struct aux_area){control, bytes, size, .settled = now};
}

void aux_area_deinit(struct aux_area *area)
{
	vec_free(&area->announced);
	vec_free(&area->mark);
}

static uint64_t read_head(const struct aux_area *area)
{
	return __atomic_load_n(&area->control->aux_head, __ATOMIC_ACQUIRE);
}

static int copy_out(const struct aux_area *area, uint64_t offset, size_t size, aux_copy *copy)
{
	size_t at = offset & (area->size - 1), before_edge = MIN(size, area->size - at);

	copy->count = 0;
	return vec_append(copy, area->bytes + at, before_edge)
		       ?: vec_append(copy, area->bytes, size - before_edge);
}

static bool is_zeros(const uint8_t *bytes, size_t size)
{
	return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* Finds the span at the tail. True if a record has announced it. */
static bool find_next(struct aux_area *area, uint64_t now, struct aux_span *span)
{
	const struct aux_span *next =
		area->next < area->announced.count ? &area->announced.items[area->next] : NULL;
	uint64_t end = next ? next->offset + next->size : MAX(area->overdue, area->tail);

	*span = (struct aux_span){area->tail, 0, area->settled, now, 0, TID_UNKNOWN};
	/* The kernel writes the record first, and then publishes the head. */
	if (end > area->written)
		return false;
	if (!next || next->offset > area->tail) {
		span->size = (next ? next->offset : end) - area->tail;
		span->to = next ? next->to : now;
		return false;
	}
	*span = *next;
	span->offset = area->tail;
	span->size = end - MIN(end, area->tail);
	area->settled = next->to;
	if (++area->next == area->announced.count)
		area->next = area->announced.count = 0;
	return true;
}

int aux_area_next(struct aux_area *area, uint64_t now, struct aux_span *span, aux_copy *copy)
{
	area->written = read_head(area);
	for (;;) {
		bool announced = find_next(area, now, span);

		if (!announced && !span->size)
			return 0;
		span->size = MIN(span->size, area->size);
		if (copy_out(area, span->offset, span->size, copy))
			return -ENOMEM;
		area->tail += span->size;
		if (announced || !is_zeros(copy->items, span->size))
			return 1;
		area->padding += span->size;
	}
}

bool aux_area_release(struct aux_area *area)
{
	uint64_t before =
		__atomic_exchange_n(&area->control->aux_tail, area->tail, __ATOMIC_SEQ_CST);

	/* The kernel always leaves one byte free. */
	return read_head(area) - before >= area->size - 1;
}

void aux_area_give_up(struct aux_area *area)
{
	area->overdue = read_head(area);
}

/*
 * Drivers report the head modulo the area's size, so it does not show a wrap. But after a wrap, the
 * bytes before the old head have changed.
 */
static int has_wrapped(struct aux_area *area, size_t advance, aux_copy *copy)
{
	size_t size = MIN(MARK_BYTES, area->size - advance);

	if (copy_out(area, area->tail - size, size, copy))
		return -ENOMEM;
	if (!area->mark.count)
		return !is_zeros(copy->items, size);
	return memcmp(copy->items, area->mark.items + area->mark.count - size, size) != 0;
}

int aux_area_snapshot(struct aux_area *area, uint64_t now, struct aux_span *span, aux_copy *copy)
{
	uint64_t head = read_head(area);
	size_t advance = (head - area->tail) & (area->size - 1);
	size_t mark_size = MIN(MARK_BYTES, area->size);
	int wrapped = has_wrapped(area, advance, copy);

	if (wrapped < 0)
		return wrapped;
	*span = (struct aux_span){
		.offset = wrapped ? head : area->tail,
		.size = wrapped ? area->size : advance,
		.from = area->settled,
		.to = now,
		.flags = wrapped ? BD_AUX_TORN : 0,
		.tid = TID_UNKNOWN,
	};
	area->written += advance + (wrapped ? area->size : 0);
	area->overwritten += wrapped ? advance : 0;
	area->tail = head;
	area->settled = now;
	return copy_out(area, head - mark_size, mark_size, &area->mark)
		       ?: copy_out(area, span->offset, span->size, copy);
}
