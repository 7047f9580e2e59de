/* The latest wake-ups of the targets, linked by sleeper, by waker and by futex. */
#pragma once

#include "collector/stacks/wait_samples.h"
#include "collector/stacks/waker_stack.h"

#define WAKEUPS_KEPT (1U << 16)

/* Wake-ups are numbered from 1, in order of time. 0 means none. */
typedef uint64_t wakeup_id;

/* The part of a sleep that is not in the profile yet. */
struct sleep {
	struct wait_place place;
	uint64_t from, to;  /* the second is the wake-up's time, and wakers_take() sets it */
	uint64_t weight_ns; /* more than its length, if it stands for unsampled sleeps too */
	uint64_t earliest;  /* no sample is dated before this */
};

struct wakeup {
	wakeup_id id;
	uint64_t wait_id;
	uint64_t futex;		       /* the same for all who sleep on one; or 0 */
	uint64_t began, time, resumed; /* the first is that of any time-outs that it is joined to */
	wakeup_id previous;	       /* of the same sleeper */
	wakeup_id wakers_last;	       /* the last that woke the waker */
	wakeup_id on_futex;	       /* the last before it on the same futex */
	wakeup_id next_on_futex;
	wakeup_id on_futex_at_resume; /* the last on that futex when its sleeper ran again */
	wakeup_id next_ended;
	uint32_t tid, stack; /* the sleeper, or 0 if there was none; and the waker's stack */
	enum waker_kind kind;
	bool has_ended; /* its sleeper has run again, and it is yet to be settled */
	bool has_sleep;
	bool is_retry; /* its sleep began as soon as the thread had run after the one before */
	struct sleep sleep;
};

struct wakeups {
	struct wakeup *ring;
	wakeup_id last;
};

/* NULL if it has been forgotten. */
static inline struct wakeup *wakeup_of(const struct wakeups *wakeups, wakeup_id id)
{
	return id && wakeups->last - id < WAKEUPS_KEPT ? &wakeups->ring[id % WAKEUPS_KEPT] : NULL;
}
