/*
 * Chooses the waits whose stacks are copied, and their weights, so that the expected weight of
 * every wait is its length. This is arithmetic alone: user space compiles it too, for its tests.
 */
#pragma once

#include <linux/types.h>

/* A thread's waits are counted in windows of 2^24 ns, about 17 ms. */
#define WINDOW_SHIFT 24
#define THREAD_WAITS_PER_WINDOW 16
/* The threshold is 2^20 ns, about 1 ms, doubled for each level of a CPU's load. */
#define THRESHOLD_SHIFT 20
#define LOAD_LEVEL_MAX 12
/* Each copy is charged this much time, which allows a CPU about 5,000 small stacks a second. */
#define STACK_COST_NS 160000ULL
#define STACK_BYTE_COST_NS 32ULL
#define LOAD_LEVEL_NS 25000000ULL
#define SAMPLE_PERIOD_MAX 4096

struct wait_history {
	__u32 window;
	__u16 count, previous_count;
	/* The current stratum: its length, how much of it has passed, and its random point. */
	__u64 stratum_ns, passed_ns, point_ns;
	__u64 longest_ns; /* the longest recent wait; it decays with each new one */
};

/* Each copy's charge moves `busy_until` forward. The load level is how far it is ahead of now. */
static __always_inline __u32 load_level(__u64 busy_until, __u64 now)
{
	__u64 level = busy_until > now ? (busy_until - now) / LOAD_LEVEL_NS : 0;

	return level < LOAD_LEVEL_MAX ? level : LOAD_LEVEL_MAX;
}

/* Charges for one copy. `busy_until` is capped, so that the level falls soon after a burst. */
static __always_inline void spend_budget(__u64 *busy_until, __u64 now, __u64 stack_bytes)
{
	__u64 until = (*busy_until > now ? *busy_until : now) + STACK_COST_NS +
		      STACK_BYTE_COST_NS * stack_bytes;
	__u64 latest = now + (LOAD_LEVEL_MAX + 1) * LOAD_LEVEL_NS;

	*busy_until = until < latest ? until : latest;
}

static __always_inline __u64 threshold_ns(__u32 level)
{
	return 1ULL << (THRESHOLD_SHIFT + level);
}

/* Counts a wait that begins. True if the thread waits too often for each to have a stack. */
static __always_inline bool waits_often(struct wait_history *history, __u64 now)
{
	__u32 window = now >> WINDOW_SHIFT;

	if (window != history->window) {
		history->previous_count = window - history->window == 1 ? history->count : 0;
		history->window = window;
		history->count = 0;
	}
	history->count += history->count <= THREAD_WAITS_PER_WINDOW;
	return history->count > THREAD_WAITS_PER_WINDOW ||
	       history->previous_count > THREAD_WAITS_PER_WINDOW;
}

static __always_inline void begin_stratum(struct wait_history *history, __u64 length)
{
	history->stratum_ns = length;
	history->point_ns = length * bpf_get_prandom_u32() >> 32;
}

/*
 * Returns the weight of a wait that has just ended. A wait that reaches the threshold weighs its
 * own length. A thread's shorter waits are laid end to end and divided into strata of that length.
 * The wait that holds a stratum's random point weighs the whole stratum, and the others weigh 0.
 */
static __always_inline __u64 weigh_ended_wait(struct wait_history *history, __u64 length,
					      __u32 level)
{
	__u64 threshold = threshold_ns(level), weight = 0;

	if (length >= threshold)
		return length;
	/*
	 * Too short a stratum would exceed the budget, and a very long one is needlessly coarse.
	 * Abandoning a stratum adds no bias, but adds its error to the thread's total.
	 */
	if (history->stratum_ns < threshold || history->stratum_ns > threshold * 8) {
		begin_stratum(history, threshold);
		history->passed_ns = 0;
	}
	if (history->point_ns - history->passed_ns < length)
		weight = history->stratum_ns;
	history->passed_ns += length;
	if (history->passed_ns < history->stratum_ns)
		return weight;
	history->passed_ns -= history->stratum_ns;
	begin_stratum(history, threshold);
	return history->point_ns < history->passed_ns ? weight + threshold : weight;
}

/* The next two are for kernels on which a stack can be copied only before the length is known. */
static __always_inline void note_length(struct wait_history *history, __u64 length)
{
	__u64 faded = history->longest_ns - history->longest_ns / 32;

	history->longest_ns = length > faded ? length : faded;
}

/* Returns N: the next wait is sampled with probability 1/N, and then weighs N times its length. */
static __always_inline __u32 period_for_next_wait(const struct wait_history *history, __u32 level)
{
	__u64 sample_period = threshold_ns(level) / (history->longest_ns ?: 1ULL << WINDOW_SHIFT);

	return sample_period < 1		   ? 1
	       : sample_period < SAMPLE_PERIOD_MAX ? sample_period
						   : SAMPLE_PERIOD_MAX;
}
