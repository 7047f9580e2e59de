/* Which thread ran on one CPU when, by its context switches. Between turns, none that is traced. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

/* Also what the kernel reports for a thread that has been reaped. */
#define TID_UNKNOWN UINT32_MAX

struct turn {
	uint64_t start, end; /* `end` is UINT64_MAX while it lasts */
	uint32_t tid;
};

/* A zeroed one is empty. */
struct turns {
	VEC(struct turn) all;
	uint64_t deaf_until; /* switches from before this time may have been lost */
};

void turns_deinit(struct turns *turns);

/* In order of time. Each may be told twice. They return 0 or -ENOMEM. */
int turns_begin(struct turns *turns, uint64_t time, uint32_t tid);
int turns_end(struct turns *turns, uint64_t time, uint32_t tid);
/* Any number of switches between the two times went unrecorded. */
int turns_lose(struct turns *turns, uint64_t from, uint64_t to);
/* Gives up what ended before a time, and the oldest of too many. */
void turns_forget(struct turns *turns, uint64_t before);

/* The thread whose turn covers all of a span, or TID_UNKNOWN. */
uint32_t turns_covering(const struct turns *turns, uint64_t from, uint64_t to);
/* The one thread that ran between two times, or TID_UNKNOWN if there may be several, or none. */
uint32_t turns_only(const struct turns *turns, uint64_t from, uint64_t to);
