/*
 * One event's weight over time, in equal intervals, with what weighed most in each. A wait is
 * spread over the intervals that it lasted through.
 */
#pragma once

#include "analysis/frame_names.h"

#define INTERVALS_MAX 100000

struct heaviest_name {
	frame_name_id frame_name;
	uint64_t weight; /* 0: there is none */
};

struct interval {
	uint64_t start, weight;
	uint64_t lost;			     /* samples, counted where their loss ended */
	struct heaviest_name root, function; /* the heaviest function of the heaviest root */
};

typedef VEC(struct interval) interval_list;

/* A round length that cuts `span` into at most `most` intervals. */
uint64_t intervals_round_length(uint64_t span, size_t most);

/*
 * Fills an empty list. `frame_names` has a root level. Intervals start a multiple of `length` after
 * `origin`, which is no later than the profile's start. Returns 0, -E2BIG past INTERVALS_MAX, or
 * -ENOMEM.
 */
int intervals_fill(interval_list *intervals, const struct frame_names *frame_names, uint16_t event,
		   uint64_t origin, uint64_t length);
