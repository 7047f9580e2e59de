/*
 * Charges each sleep to what ended it. Two things make that more than a join of two stacks:
 *
 * - A lock is handed down a queue, so a sleep is divided among its holders: see lock_chain.h.
 * - Some locks, such as the GIL, are awaited with a time-out in a loop. A sleep on a futex that a
 *   timer ends is held back, and is joined to the next if that follows at once in the same place.
 *
 * Stacks are walked out of order, so a sleep is settled only once all before it have been walked.
 */
#pragma once

#include "base/map.h"
#include "collector/stacks/wakeups.h"
#include "profile/selection.h"

/* How long time is kept out of the profile because its waker is not known yet. */
#define WAKER_PATIENCE_NS (30 * NS_PER_S)

struct wakers {
	struct wait_samples *samples;
	struct wakeups wakeups;		   /* its ring is NULL unless wakers are wanted */
	wakeup_id first_ended, last_ended; /* a queue of those to settle */
	uint64_t stale_before;
	struct map sleepers; /* by tid */
	struct map futexes;  /* the last wake-up on each */
};

/* Returns 0 or -ENOMEM. Without this call, the other functions do nothing. */
int wakers_start(struct wakers *wakers, struct wait_samples *samples);
void wakers_deinit(struct wakers *wakers);

/* Takes a waker's record, in order of time. `began` is when the sleep did. */
wakeup_id wakers_add(struct wakers *wakers, const struct record *record, uint64_t began);
/* Gives a wake-up what waker_stack_intern() has made. */
void wakers_resolve(struct wakers *wakers, wakeup_id id, enum waker_kind kind, uint32_t stack);
/* Takes the record that ends a wait, and returns the wake-up that led to it, if there was one. */
wakeup_id wakers_end(struct wakers *wakers, const struct record *record, uint64_t began);
/* Takes over the sleep that a wake-up ended. If this returns false, the caller must charge it. */
bool wakers_take(struct wakers *wakers, wakeup_id id, struct sleep sleep);

/* Charges the sleeps that it can. Every sample from before `time` has been walked. */
void wakers_settle(struct wakers *wakers, uint64_t time);
/* Charges the time-outs that are held back, if they began before `time`. */
void wakers_release(struct wakers *wakers, uint64_t time);
/* Forgets the threads that have not been woken for long. The merge has come as far as `time`. */
void wakers_prune(struct wakers *wakers, uint64_t time);
void wakers_remap(struct wakers *wakers, struct selection *selection);
