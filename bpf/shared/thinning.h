/*
 * Chooses which occurrences of an event become samples, for the sampler and for the perf backend.
 * A choice at fixed steps would see the same place in every turn of a loop, so each is random. The
 * choices are stratified, which keeps the number of samples exact to within one.
 */
#pragma once

#include <linux/types.h>

/* A `discard_share` is the fraction of a counter's overflows to leave out, in units of 1/this. */
#define SHARE_SCALE (1ULL << 32)

/*
 * Each occurrence advances a position by a step. The range of positions is divided into equal
 * strata with one random point each, and the step that passes a point is chosen. Starts zeroed.
 */
struct thinning {
	__s64 to_point;
	__u64 point; /* the next point's place in its stratum, from 1; 0 until one is drawn */
};

/* Returns a random number below `limit`. The seed only has to differ from call to call. */
static inline __attribute__((always_inline)) __u64 thinning_draw(__u64 seed, __u64 limit)
{
	seed *= 0x9e3779b97f4a7c15;
	seed = (seed ^ seed >> 32) * 0xd6e8feb86659fd93;
	return (seed ^ seed >> 32) % limit;
}

static inline __attribute__((always_inline)) int
thinning_passes_point(struct thinning *thinning, __u64 step, __u64 stratum, __u64 seed)
{
	__u64 next;

	if (!thinning->point) {
		thinning->point = 1 + thinning_draw(~seed, stratum);
		thinning->to_point = (__s64)thinning->point;
	}
	thinning->to_point -= (__s64)step;
	if (thinning->to_point > 0)
		return 0;
	next = 1 + thinning_draw(seed, stratum);
	thinning->to_point += (__s64)(stratum - thinning->point + next);
	thinning->point = next;
	return 1;
}

/*
 * Returns whether an occurrence becomes a sample. With a `period` above 1, one in `period` does.
 * Otherwise all do, except for `discard_share` of them.
 */
static inline __attribute__((always_inline)) int
thinning_keeps(struct thinning *thinning, __u64 period, __u32 discard_share, __u64 seed)
{
	if (period > 1)
		return thinning_passes_point(thinning, 1, period, seed);
	/*
	 * The points choose what to keep or what to discard, whichever is rarer. A longer step
	 * could pass two points at once, which would bias the choice towards the next steps.
	 */
	if (discard_share > SHARE_SCALE / 2)
		return thinning_passes_point(thinning, SHARE_SCALE - discard_share, SHARE_SCALE,
					     seed);
	return !discard_share || !thinning_passes_point(thinning, discard_share, SHARE_SCALE, seed);
}

/* For hits that are sampled by frequency: the pause after a sample, `interval` on average. */
static inline __attribute__((always_inline)) __u64 thinning_pause(__u64 interval, __u64 seed)
{
	return interval / 2 + thinning_draw(seed, interval + 1);
}
