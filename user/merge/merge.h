/*
 * Puts records in order of time. At equal times metadata comes before samples, and otherwise the
 * order of arrival holds. No ring is strictly in order, because one writer can interrupt another,
 * so all records share one heap.
 */
#pragma once

#include "base/vec.h"
#include "event/record.h"

struct merge_entry {
	uint64_t time, rank;
	struct record *record;
};

/* A zeroed one is empty. */
struct merge {
	VEC(struct merge_entry) heap;
	uint64_t arrivals;
	uint64_t released; /* a record from before this time is late */
};

/* Takes `record` over, unless it fails. */
int merge_add(struct merge *merge, struct record *record);
/*
 * Returns the oldest record from before `watermark`, for the caller to free, or NULL. It is `late`
 * if a younger one has left already, or if NULL was returned for a watermark past its time, so
 * that a snapshot may have been taken without it.
 */
struct record *merge_release(struct merge *merge, uint64_t watermark, bool *late);
void merge_deinit(struct merge *merge);
