/* Reads one CPU's AUX area, in either of its modes. It works on plain memory. */
#pragma once

#include <linux/perf_event.h>

#include "aux/run_intervals.h"
#include "backdraft.h"

/* Bytes that were written between two times. */
struct aux_span {
	uint64_t offset, size;
	uint64_t from, to;
	unsigned int flags; /* enum bd_aux_flag bits */
	uint32_t tid;	    /* that ran when the driver ended it, or TID_UNKNOWN */
};

typedef VEC(uint8_t) aux_copy;

struct aux_area {
	struct perf_event_mmap_page *control;
	const uint8_t *bytes;
	size_t size;	  /* a power of two */
	uint64_t settled; /* the time before which all was written that has been taken */
	uint64_t tail;
	uint64_t written, padding, overwritten;

	VEC(struct aux_span) announced; /* by PERF_RECORD_AUX */
	size_t next;
	uint64_t overdue; /* a head so old that its records have come, or never will */

	aux_copy
		mark; /* in overwrite mode: the bytes just before the head, when it was last read */
};

/* `bytes` is the mapped area, in which nothing was written before `now`. */
void aux_area_init(struct aux_area *area, struct perf_event_mmap_page *control,
		   const uint8_t *bytes, size_t size, uint64_t now);
void aux_area_deinit(struct aux_area *area);

/* ---- A writable area, which fills up ---- */

/*
 * Takes the next span that is whole, with its bytes in `copy`. What no record has announced is a
 * span with no thread, which ends at `now`. Returns 1, 0 if there is none, or -ENOMEM.
 */
int aux_area_next(struct aux_area *area, uint64_t now, struct aux_span *span, aux_copy *copy);
/* Gives the room back. True if there was none left, which stops the event without a record. */
bool aux_area_release(struct aux_area *area);
/* Waits no longer for the records of what has been written so far. */
void aux_area_give_up(struct aux_area *area);

/* ---- A read-only area, which overwrites ---- */

/* While the event is stopped: takes what is new. Returns 0 or -ENOMEM. */
int aux_area_harvest(struct aux_area *area, uint64_t now, struct aux_span *span, aux_copy *copy);
