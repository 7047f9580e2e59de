/*
 * Reads the trace that a PMU has written into one CPU's AUX area, in normal or overwrite mode. It
 * makes no system calls, so tests can give it plain memory.
 */
#pragma once

#include <linux/perf_event.h>

#include "aux/run_intervals.h"
#include "backdraft.h"

/* Bytes that were written between two times. */
struct aux_span {
	uint64_t offset, size;
	uint64_t from, to;
	unsigned int flags; /* enum bd_aux_flag bits */
	uint32_t tid;	    /* the thread that ran when the driver ended the span, or TID_UNKNOWN */
};

typedef VEC(uint8_t) aux_copy;

struct aux_area {
	struct perf_event_mmap_page *control;
	const uint8_t *bytes;
	size_t size;	  /* a power of two */
	uint64_t settled; /* all that has been taken was written before this time */
	uint64_t tail;
	uint64_t written, padding, overwritten;

	VEC(struct aux_span) announced; /* by PERF_RECORD_AUX */
	size_t next;
	uint64_t overdue; /* up to this head, no PERF_RECORD_AUX is awaited any more */

	aux_copy mark; /* in overwrite mode: the bytes just before the head, at the last read */
};

/* `bytes` is the mapped area, in which nothing was written before `now`. */
void aux_area_init(struct aux_area *area, struct perf_event_mmap_page *control,
		   const uint8_t *bytes, size_t size, uint64_t now);
void aux_area_deinit(struct aux_area *area);

/* ---- A writable area, which fills up ---- */

/*
 * Takes the next complete span, and puts its bytes in `copy`. Bytes that no PERF_RECORD_AUX has
 * announced become a span with no thread, which ends at `now`. Returns 1, 0 if there is no span, or
 * -ENOMEM.
 */
int aux_area_next(struct aux_area *area, uint64_t now, struct aux_span *span, aux_copy *copy);
/*
 * Returns the space that was read to the kernel. True if the area was full, in which case the
 * kernel has stopped the event without writing a record.
 */
bool aux_area_release(struct aux_area *area);
/* Stops waiting for the PERF_RECORD_AUX records of the bytes written so far. */
void aux_area_give_up(struct aux_area *area);

/* ---- A read-only area, which overwrites ---- */

/* Takes what was written since the last call. The event must be stopped. Returns 0 or -ENOMEM. */
int aux_area_snapshot(struct aux_area *area, uint64_t now, struct aux_span *span, aux_copy *copy);
