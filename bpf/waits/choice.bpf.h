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
/* What a copy takes from a CPU's budget, which allows about 5,000 small stacks a second. */
#define STACK_COST_NS 160000ULL
#define STACK_BYTE_COST_NS 32ULL
#define LOAD_LEVEL_NS 25000000ULL
#define ODDS_MAX 4096

struct wait_history {
	__u32 window;
	__u16 count, previous_count;
	/* The current stratum: its length, how much of it has passed, and its random point. */
	__u64 stratum_ns, passed_ns, point_ns;
	__u64 longest_ns; /* of the latest waits; it fades with each one */
};

/* How far a CPU has drawn on its budget: `busy_until` lies ahead by what it owes. */
static __always_inline __u32 load_level(__u64 busy_until, __u64 now)
{
	__u64 level = busy_until > now ? (busy_until - now) / LOAD_LEVEL_NS : 0;

	return level < LOAD_LEVEL_MAX ? level : LOAD_LEVEL_MAX;
}

/* The debt is limited, so that the load falls soon after its cause has gone. */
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
 * For a wait that has just ended. One that reaches the threshold weighs its own length. A thread's
 * shorter ones are laid end to end and cut into strata of that length, and the wait that holds a
 * stratum's random point weighs the whole stratum. The others weigh 0.
 */
static __always_inline __u64 weigh_ended_wait(struct wait_history *history, __u64 length,
					      __u32 level)
{
	__u64 threshold = threshold_ns(level), weight = 0;

	if (length >= threshold)
		return length;
	/*
	 * A short stratum would break the budget, and a very long one is needlessly coarse. Giving
	 * one up costs no bias, but adds its error to the thread's total.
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

/* A wait that is about to begin is to be chosen once in so many times, and then weighs as many. */
static __always_inline __u32 odds_for_next_wait(const struct wait_history *history, __u32 level)
{
	__u64 odds = threshold_ns(level) / (history->longest_ns ?: 1ULL << WINDOW_SHIFT);

	return odds < 1 ? 1 : odds < ODDS_MAX ? odds : ODDS_MAX;
}
