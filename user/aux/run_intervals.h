/*
 * Records which thread ran on one CPU at what time, from its context switches. Between two
 * intervals, no traced thread ran.
 */
#pragma once

#include <stdint.h>

#include "base/vec.h"

/* The kernel also reports this tid for a thread that has been reaped. */
#define TID_UNKNOWN UINT32_MAX

struct run_interval {
	uint64_t start, end; /* `end` is UINT64_MAX while it lasts */
	uint32_t tid;
};

/* A zeroed one is empty. */
struct run_intervals {
	VEC(struct run_interval) all;
	uint64_t lost_until; /* switches from before this time may have been lost */
};

void run_intervals_deinit(struct run_intervals *intervals);

/* Call these in order of time; repeating a call does no harm. They return 0 or -ENOMEM. */
int run_intervals_begin(struct run_intervals *intervals, uint64_t time, uint32_t tid);
int run_intervals_end(struct run_intervals *intervals, uint64_t time, uint32_t tid);
/* Notes that an unknown number of switches between the two times went unrecorded. */
int run_intervals_lose(struct run_intervals *intervals, uint64_t from, uint64_t to);
/* Forgets the intervals that ended before a time, and the oldest if there are too many. */
void run_intervals_forget(struct run_intervals *intervals, uint64_t before);

/* The thread whose run interval covers all of a span, or TID_UNKNOWN. */
uint32_t run_intervals_covering(const struct run_intervals *intervals, uint64_t from, uint64_t to);
/* The one thread that ran between two times, or TID_UNKNOWN if there may be several, or none. */
uint32_t run_intervals_only(const struct run_intervals *intervals, uint64_t from, uint64_t to);
