#include "collector/stacks/lock_chain.h"

/* From `from` to `to`, the sleeper was waiting for the waker of `wakeup`. */
struct turn {
	const struct wakeup *wakeup;
	uint64_t from, to;
};

struct chain {
	const struct bd_profile *profile;
	const struct wakeups *wakeups;
	struct portions *portions;
	struct turn turns[CHAIN_MAX + 1];
	size_t count, steps;
};

/* The last wake-up by a thread on a futex, up to `id`. The links past time-outs are shortened. */
static const struct wakeup *last_release(const struct wakeups *wakeups, wakeup_id id)
{
	struct wakeup *first = wakeup_of(wakeups, id);

	if (!first || first->kind == WAKER_THREAD)
		return first;

	const struct wakeup *found;

	while ((found = wakeup_of(wakeups, first->on_futex)) && found->kind != WAKER_THREAD)
		first->on_futex = found->on_futex;
	return found;
}

/*
 * The release that let a thread have its lock though it had timed out, or NULL. It may come just
 * after the thread has run again, since that is when the thread asks for it.
 */
static const struct wakeup *release_near(const struct wakeups *wakeups,
					 const struct wakeup *timeout)
{
	const struct wakeup *release = last_release(wakeups, timeout->on_futex_at_resume);

	if (release && release->time + RETRY_NS >= timeout->time)
		return release;
	release = wakeup_of(wakeups, timeout->on_futex_at_resume);
	for (size_t i = 0; release && i < CHAIN_MAX; i++) {
		release = wakeup_of(wakeups, release->next_on_futex);
		if (!release || release->time > timeout->resumed + RETRY_NS)
			break;
		if (release->kind != WAKER_THREAD)
			continue;

		const struct wakeup *wakers_own = wakeup_of(wakeups, release->wakers_last);

		return wakers_own && wakers_own->tid == timeout->tid ? NULL : release;
	}
	return NULL;
}

static void add_portion(struct chain *chain, const struct turn *turn, uint64_t length)
{
	const struct wakeup *last = chain->turns[0].wakeup;
	struct portions *portions = chain->portions;
	struct portion *portion = portions->items, *end = portion + portions->count;
	struct wait_cause cause = {(int)last->stack, -1, false};

	if (turn->wakeup->stack != last->stack) {
		cause.holder = (int)turn->wakeup->stack;
		cause.handed_on = turn->wakeup != wakeup_of(chain->wakeups, last->wakers_last);
	}
	while (portion < end && (portion->cause.holder != cause.holder ||
				 portion->cause.handed_on != cause.handed_on))
		portion++;
	if (portion == end)
		portions->items[portions->count++] = (struct portion){.cause = cause};
	portion->length += length;
	portion->end = MAX(portion->end, turn->to);
}

/* Returns when the turn really began: whatever came before the last release is passed on. */
static uint64_t follow_futex(struct chain *chain, const struct turn *turn)
{
	const struct wakeup *wakeup = turn->wakeup;
	bool timed_out = wakeup->kind == WAKER_TIMER;
	const struct wakeup *release = timed_out ? release_near(chain->wakeups, wakeup)
						 : last_release(chain->wakeups, wakeup->on_futex);

	if (!release || release->time <= turn->from || chain->steps == CHAIN_MAX)
		return turn->from;

	uint64_t until = timed_out ? turn->to : MIN(release->time, turn->to);

	chain->steps++;
	chain->turns[chain->count++] = (struct turn){release, turn->from, until};
	return until;
}

static bool is_same_queue(const struct chain *chain, const struct wakeup *earlier,
			  const struct wakeup *later)
{
	if (earlier->kind != WAKER_THREAD && earlier->kind != WAKER_TIMER)
		return false;
	if (earlier->futex && earlier->futex == later->futex)
		return true;
	return earlier->kind == WAKER_THREAD && earlier->has_sleep && later->has_sleep &&
	       stacks_wait_alike(chain->profile, earlier->sleep.place.stack,
				 later->sleep.place.stack);
}

/* Passes on the time from `from` on in which the waker was waiting too. Returns how much. */
static uint64_t follow_waker(struct chain *chain, const struct turn *turn, uint64_t from)
{
	uint64_t passed = 0, until = turn->to;

	for (const struct wakeup *earlier = wakeup_of(chain->wakeups, turn->wakeup->wakers_last);
	     earlier && earlier->time > from && chain->steps < CHAIN_MAX;
	     earlier = wakeup_of(chain->wakeups, earlier->previous), chain->steps++) {
		struct turn next = {earlier, MAX(from, earlier->began), MIN(until, earlier->time)};

		if (next.from >= next.to || !is_same_queue(chain, earlier, turn->wakeup))
			continue;
		chain->turns[chain->count++] = next;
		passed += next.to - next.from;
		until = next.from;
	}
	return passed;
}

void lock_chain_divide(const struct bd_profile *profile, const struct wakeups *wakeups,
		       const struct wakeup *wakeup, struct portions *portions)
{
	struct chain chain;

	chain.profile = profile;
	chain.wakeups = wakeups;
	chain.portions = portions;
	chain.turns[0] = (struct turn){wakeup, wakeup->sleep.from, wakeup->sleep.to};
	chain.count = 1;
	chain.steps = portions->count = 0;
	for (const struct turn *turn = chain.turns; turn < chain.turns + chain.count; turn++) {
		uint64_t from = follow_futex(&chain, turn);
		uint64_t passed =
			turn->wakeup->kind == WAKER_THREAD ? follow_waker(&chain, turn, from) : 0;

		add_portion(&chain, turn, turn->to - from - passed);
	}
}
