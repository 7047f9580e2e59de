/*
 * Keeps only the recent past. A profile's tables only grow, so now and then the profile is replaced
 * by a copy of what is still wanted, and every part remaps the indexes that it holds.
 */
#pragma once

#include "collector/context/context.h"

#define WINDOW_MARKS 32

/* Without the option `window_ns` it keeps everything. */
struct window {
	struct context *context;
	uint64_t floor;	  /* samples from before this time were given up to save memory */
	uint64_t evicted; /* how many of those would otherwise still be in the window */
	uint64_t last_copied;
	size_t checked; /* how many of the profile's samples have been compared with the floor */
	/* One for each of the last seconds: the profile's first `count` samples precede `time`. */
	struct window_mark {
		uint64_t time;
		size_t count;
	} marks[WINDOW_MARKS];
};

PART window_init(struct window *window, struct context *context);

/* How many of the profile's first samples are known to be older than `time`. */
size_t window_count_older(const struct window *window, uint64_t time);

/* The oldest time that a snapshot at `time` holds, if sampling began at `start`. */
uint64_t window_start(const struct window *window, uint64_t start, uint64_t time);
