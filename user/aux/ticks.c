#include "aux/ticks.h"

#define READINGS 3
/* For the coarseness of the counter, and for a packet stamped a little after its operation. */
#define MARGIN_MIN_NS 500

void tick_clock_deinit(struct tick_clock *clock)
{
	vec_free(&clock->pairs);
}

static uint64_t read_ticks(void)
{
	uint64_t ticks = 0;

#if defined(__x86_64__)
	__builtin_ia32_lfence();
	ticks = __builtin_ia32_rdtsc();
	__builtin_ia32_lfence();
#elif defined(__aarch64__)
	__asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(ticks) : : "memory");
#endif
	return ticks;
}

struct tick_pair tick_pair_now(void)
{
	struct tick_pair best = {.error = UINT64_MAX};

	for (int i = 0; i < READINGS; i++) {
		uint64_t before = now_ns(), ticks = read_ticks(), error = (now_ns() - before) / 2;

		if (error < best.error)
			best = (struct tick_pair){ticks, before + error, error};
	}
	return best;
}

int tick_clock_add(struct tick_clock *clock, struct tick_pair pair)
{
	const struct tick_pair *last = vec_last(&clock->pairs) ?: &(struct tick_pair){0};

	return pair.ticks > last->ticks && pair.time > last->time ? vec_push(&clock->pairs, pair)
								  : 0;
}

void tick_clock_forget(struct tick_clock *clock, uint64_t before)
{
	struct tick_pair *pairs = clock->pairs.items;
	size_t kept = 1;

	/* The very first stays, for the slope. */
	while (kept + 1 < clock->pairs.count && pairs[kept + 1].time <= before)
		kept++;
	if (kept == 1)
		return;
	memmove(pairs + 1, pairs + kept, (clock->pairs.count - kept) * sizeof(*pairs));
	clock->pairs.count -= kept - 1;
}

static struct tick_line line_through(struct tick_pair first, struct tick_pair last)
{
	double scale =
		(double)(last.time - first.time) * 0x1p32 / (double)(last.ticks - first.ticks);

	return (struct tick_line){first.ticks, first.time, (uint64_t)MIN(scale, 0x1p62)};
}

struct tick_line tick_clock_line(const struct tick_clock *clock)
{
	if (clock->pairs.count < 2)
		return (struct tick_line){0};
	return line_through(clock->pairs.items[0], clock->pairs.items[clock->pairs.count - 1]);
}

struct tick_line tick_clock_line_through(const struct tick_clock *clock, struct tick_pair first,
					 struct tick_pair last)
{
	if (last.ticks > first.ticks && last.time > first.time)
		return line_through(first, last);
	return (struct tick_line){first.ticks, first.time, tick_clock_line(clock).scale};
}

/*
 * The clock's slope before a pair. It is measured over at least the time from that pair to the
 * next, so that extrapolating does not magnify noise.
 */
static uint64_t slope_before(const struct tick_clock *clock, size_t index)
{
	const struct tick_pair *pairs = clock->pairs.items;
	uint64_t length = pairs[index + 1].time - pairs[index].time;

	for (size_t back = 1; back <= index; back *= 2) {
		if (pairs[index].time - pairs[index - back].time >= length)
			return line_through(pairs[index - back], pairs[index]).scale;
	}
	return tick_clock_line(clock).scale;
}

bool tick_clock_convert(const struct tick_clock *clock, uint64_t ticks, uint64_t *time,
			uint64_t *margin)
{
	const struct tick_pair *pairs = clock->pairs.items;

	if (clock->pairs.count < 2)
		return false;

	/* The two pairs around `ticks`, or the nearest two. */
	size_t after = vec_count_up_to(&clock->pairs, ticks, ticks);
	size_t high = MIN(MAX(after, 1), clock->pairs.count - 1), low = high - 1;
	const struct tick_line near = line_through(pairs[low], pairs[high]);
	const struct tick_line steady = {near.ticks, near.time, slope_before(clock, low)};
	/* NTP changes the clock's rate. The drift from the earlier rate bounds the error. */
	uint64_t expected = tick_line_time(&steady, pairs[high].ticks);
	uint64_t drift = MAX(expected, pairs[high].time) - MIN(expected, pairs[high].time);

	*time = tick_line_time(&near, ticks);
	*margin = MARGIN_MIN_NS + MAX(pairs[low].error, pairs[high].error) + drift;
	return true;
}
