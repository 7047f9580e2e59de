/*
 * Chooses which occurrences of an event become samples, for the sampler and for the perf backend.
 * A choice at fixed steps would see the same place in every turn of a loop, so each is random. The
 * choices are stratified, which keeps the number of samples exact to within one.
 */
#pragma once

#include <linux/types.h>

/* A surplus is a fraction of this: the part of a counter's overflows that is to be left out. */
#define SURPLUS_WHOLE (1ULL << 32)

/* Occurrences advance along a line that is cut into strata, each with one mark. Starts zeroed. */
struct thinning {
	__s64 to_mark;
	__u64 mark; /* where the next one lies in its stratum, from 1; 0 before the first is drawn
		     */
};

/* From 0 to just under `limit`. The seed needs only to differ from call to call. */
static inline __attribute__((always_inline)) __u64 thinning_draw(__u64 seed, __u64 limit)
{
	seed *= 0x9e3779b97f4a7c15;
	seed = (seed ^ seed >> 32) * 0xd6e8feb86659fd93;
	return (seed ^ seed >> 32) % limit;
}

static inline __attribute__((always_inline)) int
thinning_passes_mark(struct thinning *thinning, __u64 step, __u64 stratum, __u64 seed)
{
	__u64 next;

	if (!thinning->mark) {
		thinning->mark = 1 + thinning_draw(~seed, stratum);
		thinning->to_mark = (__s64)thinning->mark;
	}
	thinning->to_mark -= (__s64)step;
	if (thinning->to_mark > 0)
		return 0;
	next = 1 + thinning_draw(seed, stratum);
	thinning->to_mark += (__s64)(stratum - thinning->mark + next);
	thinning->mark = next;
	return 1;
}

/*
 * Whether an occurrence is to be a sample. With a `period` above 1, one of each so many is.
 * Otherwise all are but the `surplus`.
 */
static inline __attribute__((always_inline)) int
thinning_keeps(struct thinning *thinning, __u64 period, __u32 surplus, __u64 seed)
{
	if (period > 1)
		return thinning_passes_mark(thinning, 1, period, seed);
	/* The rarer outcome gets the marks: two in one step would favour the steps that follow. */
	if (surplus > SURPLUS_WHOLE / 2)
		return thinning_passes_mark(thinning, SURPLUS_WHOLE - surplus, SURPLUS_WHOLE, seed);
	return !surplus || !thinning_passes_mark(thinning, surplus, SURPLUS_WHOLE, seed);
}

/* For hits that are sampled by frequency: the pause after a sample, `interval` on average. */
static inline __attribute__((always_inline)) __u64 thinning_pause(__u64 interval, __u64 seed)
{
	return interval / 2 + thinning_draw(seed, interval + 1);
}
