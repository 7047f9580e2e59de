#include "aux/run_intervals.h"

#define STILL_RUNNING UINT64_MAX
#define RUN_INTERVALS_MAX (1 << 18)

void run_intervals_deinit(struct run_intervals *intervals)
{
	vec_free(&intervals->all);
}

int run_intervals_begin(struct run_intervals *intervals, uint64_t time, uint32_t tid)
{
	struct run_interval *last = vec_last(&intervals->all);

	if (time < intervals->lost_until ||
	    (last && last->end == STILL_RUNNING && last->tid == tid))
		return 0;
	if (last) {
		time = MAX(time, last->start);
		last->end = MIN(last->end, time);
	}
	return vec_push(&intervals->all, (struct run_interval){time, STILL_RUNNING, tid});
}

int run_intervals_end(struct run_intervals *intervals, uint64_t time, uint32_t tid)
{
	struct run_interval *last = vec_last(&intervals->all);
	uint64_t since = last ? last->end : 0;

	if (time < intervals->lost_until)
		return 0;
	/* It was running already when the records began. */
	if (!last || since != STILL_RUNNING)
		return vec_push(&intervals->all,
				(struct run_interval){since, MAX(time, since), tid});
	last->end = MAX(time, last->start);
	if (last->tid == TID_UNKNOWN)
		last->tid = tid;
	else if (tid != TID_UNKNOWN && tid != last->tid)
		last->tid = TID_UNKNOWN; /* an exec has given it its leader's id */
	return 0;
}

int run_intervals_lose(struct run_intervals *intervals, uint64_t from, uint64_t to)
{
	struct run_interval *last = vec_last(&intervals->all);

	if (last) {
		from = MAX(from, last->end == STILL_RUNNING ? last->start : last->end);
		last->end = MIN(last->end, from);
	}
	intervals->lost_until = to = MAX(from, to);
	/* The next context switch will tell which thread the second interval belongs to. */
	return vec_push(&intervals->all, (struct run_interval){from, to, TID_UNKNOWN})
		       ?: vec_push(&intervals->all,
				   (struct run_interval){to, STILL_RUNNING, TID_UNKNOWN});
}

/* The index of the first run interval that ends after `time`. */
static size_t first_after(const struct run_intervals *intervals, uint64_t time)
{
	return vec_count_up_to(&intervals->all, end, time);
}

void run_intervals_forget(struct run_intervals *intervals, uint64_t before)
{
	struct run_interval *all = intervals->all.items;
	size_t count = intervals->all.count;
	size_t old = MAX(first_after(intervals, before),
			 count > RUN_INTERVALS_MAX ? count - RUN_INTERVALS_MAX / 2 : 0);

	/* Compact only if that frees enough. One interval with no thread replaces the old ones. */
	if (old < 2 || old < count / 4)
		return;
	all[0] = (struct run_interval){0, all[old - 1].end, TID_UNKNOWN};
	memmove(all + 1, all + old, (count - old) * sizeof(*all));
	intervals->all.count -= old - 1;
}

uint32_t run_intervals_covering(const struct run_intervals *intervals, uint64_t from, uint64_t to)
{
	size_t at = first_after(intervals, to);

	return at < intervals->all.count && intervals->all.items[at].start <= from
		       ? intervals->all.items[at].tid
		       : TID_UNKNOWN;
}

uint32_t run_intervals_only(const struct run_intervals *intervals, uint64_t from, uint64_t to)
{
	const struct run_interval *all = intervals->all.items;
	size_t first = first_after(intervals, from), at = first;

	for (; at < intervals->all.count && all[at].start < to; at++) {
		if (all[at].tid != all[first].tid)
			return TID_UNKNOWN;
	}
	return at > first ? all[first].tid : TID_UNKNOWN;
}
