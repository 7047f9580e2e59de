/*
 * The kernel overflows a counter at fixed steps, so a loop with the same period is always seen at
 * the same place. Each counter is therefore given a slightly shorter period, which drifts through
 * such a loop. The extra overflows are discarded at random, as thinning.h describes, so that a
 * sample still stands for the period that was asked for.
 */
#pragma once

#include "capture/events/spec.h"

struct jittered_rate {
	uint64_t period;	/* for the kernel; a frequency if the event has one */
	uint32_t discard_share; /* see thinning.h */
};

/* For an event whose `attr.sample_period` or `attr.sample_freq` would be `rate`. */
struct jittered_rate jitter(const struct event_spec *spec, uint64_t rate);

/* In nanoseconds, and no less than `shortest`. Each seed gives another period. */
struct jittered_rate jitter_clock(uint64_t period, uint64_t shortest, uint64_t seed);
struct jittered_rate jitter_count(uint64_t period);
struct jittered_rate jitter_frequency(uint64_t frequency, uint64_t highest);
