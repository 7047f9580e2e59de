/*
 * Turns the counter that trace packets carry into the collector's time. The kernel gives no such
 * conversion for CLOCK_MONOTONIC, so the two are read side by side at each drain.
 */
#pragma once

#include "base/vec.h"
#include "event/aux_description.h"

struct tick_pair {
	uint64_t ticks, time;
	uint64_t error; /* of `time`, either way */
};

/* A zeroed one converts nothing. */
struct tick_clock {
	VEC(struct tick_pair) pairs;
};

void tick_clock_deinit(struct tick_clock *clock);

/* Its `ticks` are 0 on an architecture whose counter is not known. */
struct tick_pair tick_pair_now(void);
/* Ignores a pair that is not later than the last. Returns 0 or -ENOMEM. */
int tick_clock_add(struct tick_clock *clock, struct tick_pair pair);
/* Drops the pairs before a time. Earlier ticks are then converted less exactly. */
void tick_clock_forget(struct tick_clock *clock, uint64_t before);

/* The true time lies within `margin` of `time`. False until there are two pairs. */
bool tick_clock_convert(const struct tick_clock *clock, uint64_t ticks, uint64_t *time,
			uint64_t *margin);
/* Returns the line through the first pair and the last, or zeros until there are two. */
struct tick_line tick_clock_line(const struct tick_clock *clock);
/* Returns the line through two pairs. If they coincide, it takes the clock's overall slope. */
struct tick_line tick_clock_line_through(const struct tick_clock *clock, struct tick_pair first,
					 struct tick_pair last);
