/*
 * Pairs the two halves of each wait, and turns it into samples that weigh microseconds. A long
 * wait is cut into slices, so that it shows while it lasts. A sample's time is its slice's end.
 *
 * The kernel adds up the time that it has measured. Whatever part of that total never reaches the
 * profile is the event's lost time, however it went missing.
 */
#pragma once

#include "base/map.h"
#include "collector/stacks/sweeper.h"
#include "collector/stacks/wakers.h"

struct wait;

/* The kernel's totals at `time`. They are compared with `received` once the merge gets there. */
struct wait_audit {
	uint64_t time;
	struct wait_totals kernel;
	struct wait_totals later; /* what `received` has gained from records after `time` */
	uint64_t losses;	  /* the sum of all loss counters at the last comparison */
};

struct waits {
	struct context *context;
	const struct wait_hooks *hooks;
	bool enabled; /* one of the events has waits */
	uint16_t event;
	struct map open;   /* by tid */
	uint64_t unpaired; /* waits of which only one half arrived */
	uint64_t last_sliced;
	struct wait_samples samples;
	struct wakers wakers;
	struct sweeper sweeper;

	uint64_t last_loss;    /* when a loss was last noticed */
	uint64_t last_checked; /* when the last sweep that checked unconfirmed waits began */
	struct wait_totals received;
	struct wait_audit audit;
	uint64_t open_at_end_ns; /* the kernel's total for the waits open at the end */
	bool is_closed;		 /* that has been read. A second reading would count them twice */
};

PART waits_init(struct waits *waits, struct context *context);
/* Call it when there are new targets, whose threads may be blocked already. */
void waits_request_sweep(void *self);

/*
 * Takes any sample that has a stack. If this returns a wait, the sample's walk must end in
 * waits_resolve().
 */
struct wait *waits_begin(struct waits *waits, const struct record *record);
/* Takes any sample too. If this returns a wake-up, the walk's stack goes to wakers_resolve(). */
wakeup_id waits_add_waker(struct waits *waits, const struct record *record);
/* A negative `stack` means that the walk failed. */
void waits_resolve(struct waits *waits, struct wait *wait, int stack, uint32_t task);
/* Counts a sample that has been through waits_begin(), and could not be stored. */
void waits_count_unkept(struct waits *waits, const struct sample_record *sample);
void waits_end(struct waits *waits, const struct record *record);
/* Records were lost from `time` on. Each open wait is unconfirmed until a sweep finds it. */
void waits_lose(struct waits *waits, uint64_t time);

/* If `enabled`: puts the open waits into the profile up to `time`, which the merge has reached. */
void waits_slice(struct waits *waits, uint64_t time);
/* Finds the waits that were open when sampling stopped. Call it until it returns true. */
bool waits_close(struct waits *waits);
