/*
 * Divides a sleep among the threads that held its lock in turn. Two things show who held it when:
 *
 * - Each wake-up on the same futex is a release, which ends one thread's turn.
 * - Some locks give each waiter a futex of its own, as Java's do. There the waker's turn began when
 *   it was woken itself, from a wait of the same kind.
 */
#pragma once

#include "collector/stacks/wakeups.h"

/* The most wake-ups that are looked at for one sleep. */
#define CHAIN_MAX 256
/* A time-out and whatever follows within this time belong to one attempt to get a lock. */
#define RETRY_NS (2 * NS_PER_MS)

struct portion {
	struct wait_cause cause;
	uint64_t length, end;
};

struct portions {
	struct portion items[CHAIN_MAX + 1]; /* the first is the waker's own */
	size_t count;
};

/* All wake-ups before this one's sleeper ran again must have their kinds. */
void lock_chain_divide(const struct bd_profile *profile, const struct wakeups *wakeups,
		       const struct wakeup *wakeup, struct portions *portions);
