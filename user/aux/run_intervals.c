#include "aux/run_intervals.h"

#include "base/util.h"

#define LASTING UINT64_MAX
#define TURNS_MAX (1 << 18)

void turns_deinit(struct turns *turns)
{
	vec_free(&turns->all);
}

static struct turn *latest(const struct turns *turns)
{
	return turns->all.count ? &turns->all.items[turns->all.count - 1] : NULL;
}

int turns_begin(struct turns *turns, uint64_t time, uint32_t tid)
{
	struct turn *last = latest(turns);

	if (time < turns->deaf_until || (last && last->end == LASTING && last->tid == tid))
		return 0;
	if (last) {
		time = MAX(time, last->start);
		last->end = MIN(last->end, time);
	}
	return vec_push(&turns->all, (struct turn){time, LASTING, tid});
}

int turns_end(struct turns *turns, uint64_t time, uint32_t tid)
{
	struct turn *last = latest(turns);

	if (time < turns->deaf_until)
		return 0;
	/* It was running already when the records began. */
	if (!last || last->end != LASTING)
		return vec_push(&turns->all, (struct turn){last ? last->end : 0,
							   MAX(time, last ? last->end : 0), tid});
	last->end = MAX(time, last->start);
	if (last->tid == TID_UNKNOWN)
		last->tid = tid;
	else if (tid != TID_UNKNOWN && tid != last->tid)
		last->tid = TID_UNKNOWN; /* an exec has given it its leader's id */
	return 0;
}

int turns_lose(struct turns *turns, uint64_t from, uint64_t to)
{
	struct turn *last = latest(turns);

	if (last) {
		from = MAX(from, last->end == LASTING ? last->start : last->end);
		last->end = MIN(last->end, from);
	}
	turns->deaf_until = to = MAX(from, to);
	/* The next switch will tell whose the second is. */
	return vec_push(&turns->all, (struct turn){from, to, TID_UNKNOWN})
		       ?: vec_push(&turns->all, (struct turn){to, LASTING, TID_UNKNOWN});
}

/* The index of the first turn that ends after `time`. */
static size_t first_after(const struct turns *turns, uint64_t time)
{
	size_t low = 0, high = turns->all.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (turns->all.items[middle].end > time)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void turns_forget(struct turns *turns, uint64_t before)
{
	struct turn *all = turns->all.items;
	size_t count = turns->all.count;
	size_t old = MAX(first_after(turns, before), count > TURNS_MAX ? count - TURNS_MAX / 2 : 0);

	/* Moving the rest must be worth it. One turn then stands for all the old ones. */
	if (old < 2 || old < count / 4)
		return;
	all[0] = (struct turn){0, all[old - 1].end, TID_UNKNOWN};
	memmove(all + 1, all + old, (count - old) * sizeof(*all));
	turns->all.count -= old - 1;
}

uint32_t turns_covering(const struct turns *turns, uint64_t from, uint64_t to)
{
	size_t at = first_after(turns, to);

	return at < turns->all.count && turns->all.items[at].start <= from
		       ? turns->all.items[at].tid
		       : TID_UNKNOWN;
}

uint32_t turns_only(const struct turns *turns, uint64_t from, uint64_t to)
{
	const struct turn *all = turns->all.items;
	size_t first = first_after(turns, from), at = first;

	for (; at < turns->all.count && all[at].start < to; at++) {
		if (all[at].tid != all[first].tid)
			return TID_UNKNOWN;
	}
	return at > first ? all[first].tid : TID_UNKNOWN;
}
