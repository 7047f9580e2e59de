#include "collector/stacks/wakers.h"

#include "collector/stacks/lock_chain.h"

/* A holder with less than this fraction of a sleep is left out, to bound the samples. */
#define LEAST_FRACTION 64

struct sleeper {
	wakeup_id last;
	uint64_t last_time;
	uint64_t retry_until; /* a sleep that begins by then has followed the last one at once */
	/* The time-outs in a row that may yet turn out to be one sleep. */
	bool is_holding;
	struct wakeup held;
};

/* A long sleep is cut into slices of a second, as an open one would have been. */
static void charge(const struct wakers *wakers, const struct sleep *sleep, struct wait_cause cause,
		   uint64_t end, uint64_t length)
{
	for (; length > NS_PER_S && end > sleep->earliest + NS_PER_S; length -= NS_PER_S) {
		wait_samples_add(wakers->samples, &sleep->place, cause, end, NS_PER_S);
		end -= NS_PER_S;
	}
	wait_samples_add(wakers->samples, &sleep->place, cause, MAX(end, sleep->earliest), length);
}

static void charge_chain(const struct wakers *wakers, const struct wakeup *wakeup)
{
	const struct sleep *sleep = &wakeup->sleep;
	uint64_t length = sleep->to - sleep->from, left = sleep->weight_ns;
	struct portions portions;

	lock_chain_divide(wakers->samples->context->profile, &wakers->wakeups, wakeup, &portions);
	for (size_t i = 1; i < portions.count; i++) {
		const struct portion *portion = &portions.items[i];

		if (portion->length <= length / LEAST_FRACTION)
			continue;

		uint64_t weight = (unsigned __int128)sleep->weight_ns * portion->length / length;

		charge(wakers, sleep, portion->cause, portion->end, weight);
		left -= weight;
	}
	charge(wakers, sleep, portions.items[0].cause, sleep->to, left);
}

/* ---- Settling, in order ---- */

static void release(const struct wakers *wakers, struct sleeper *sleeper)
{
	if (!sleeper->is_holding)
		return;
	charge_chain(wakers, &sleeper->held);
	sleeper->is_holding = false;
}

/* Joins the time-outs that are held to the sleep that follows them, or else charges them. */
static void join_held(const struct wakers *wakers, struct sleeper *sleeper, struct wakeup *wakeup)
{
	const struct wakeup *held = &sleeper->held;
	struct sleep *sleep = &wakeup->sleep;

	if (sleep->from < held->sleep.to || !wakeup->is_retry ||
	    (wakeup->kind != WAKER_THREAD && wakeup->kind != WAKER_TIMER))
		return release(wakers, sleeper);
	/* A condition's mutex may be taken between two tries. */
	if (wakeup->kind == WAKER_THREAD && wakeup->futex && wakeup->futex != held->futex &&
	    sleep->to - sleep->from < RETRY_NS)
		return;
	if (held->sleep.place.stack != sleep->place.stack ||
	    held->sleep.place.task != sleep->place.task)
		return release(wakers, sleeper);
	sleeper->is_holding = false;
	wakeup->began = held->began;
	sleep->from = held->sleep.from;
	sleep->earliest = held->sleep.earliest;
	sleep->weight_ns += held->sleep.weight_ns;
}

static void settle_next(struct wakers *wakers)
{
	struct wakeup *wakeup = wakeup_of(&wakers->wakeups, wakers->first_ended);
	struct sleeper *sleeper = map_get(&wakers->sleepers, wakeup->tid);
	const struct sleep *sleep = &wakeup->sleep;

	wakers->first_ended = wakeup->next_ended;
	wakeup->has_ended = false;
	if (!wakeup->has_sleep)
		return;
	if (sleeper && sleeper->is_holding)
		join_held(wakers, sleeper, wakeup);
	if (wakeup->kind == WAKER_THREAD) {
		charge_chain(wakers, wakeup);
	} else if (wakeup->kind == WAKER_TIMER && wakeup->futex && sleeper) {
		sleeper->is_holding = true;
		sleeper->held = *wakeup;
	} else {
		charge(wakers, sleep,
		       (struct wait_cause){wakeup->kind ? (int)wakeup->stack : -1, -1, false},
		       sleep->to, sleep->weight_ns);
	}
}

void wakers_settle(struct wakers *wakers, uint64_t time)
{
	while (wakers->first_ended &&
	       wakeup_of(&wakers->wakeups, wakers->first_ended)->resumed < time)
		settle_next(wakers);
}

void wakers_release(struct wakers *wakers, uint64_t time)
{
	map_for_each(entry, &wakers->sleepers) {
		struct sleeper *sleeper = entry->value;

		if (sleeper->held.sleep.from < time)
			release(wakers, sleeper);
	}
}

/* ---- Collecting ---- */

static struct sleeper *find_or_add_sleeper(struct wakers *wakers, uint32_t tid)
{
	struct sleeper *sleeper = map_get(&wakers->sleepers, tid);

	if (sleeper)
		return sleeper;
	sleeper = calloc(1, sizeof(*sleeper));
	if (sleeper && !map_put(&wakers->sleepers, tid, sleeper))
		return sleeper;
	free(sleeper);
	context_check(wakers->samples->context, -ENOMEM);
	return NULL;
}

/* An entry of `futexes` is outdated once its place in the ring is used for another futex. */
static wakeup_id last_on_futex(const struct wakers *wakers, uint64_t futex)
{
	const struct wakeup *wakeup = map_get(&wakers->futexes, futex);

	return wakeup && wakeup->futex == futex ? wakeup->id : 0;
}

wakeup_id wakers_add(struct wakers *wakers, const struct record *record, uint64_t began)
{
	const struct sample_record *sample = &record->sample;
	struct sleeper *sleeper =
		wakers->wakeups.ring ? find_or_add_sleeper(wakers, sample->woken_tid) : NULL;

	if (!sleeper)
		return 0;

	const struct sleeper *waker = record->tid ? map_get(&wakers->sleepers, record->tid) : NULL;
	struct wakeup *wakeup = &wakers->wakeups.ring[(wakers->wakeups.last + 1) % WAKEUPS_KEPT];

	while (wakeup->has_ended)
		settle_next(wakers);
	*wakeup = (struct wakeup){
		.id = wakers->wakeups.last + 1,
		.wait_id = sample->wait_id,
		.futex = sample->futex,
		.on_futex = last_on_futex(wakers, sample->futex),
		.began = began,
		.time = began + sample->blocked_ns,
		.previous = sleeper->last,
		.wakers_last = waker ? waker->last : 0,
		.tid = sample->woken_tid,
		.is_retry = began <= sleeper->retry_until,
	};
	sleeper->last_time = wakeup->time;
	sleeper->last = ++wakers->wakeups.last;

	struct wakeup *before = wakeup_of(&wakers->wakeups, wakeup->on_futex);

	if (before)
		before->next_on_futex = wakeup->id;
	if (sample->futex)
		context_check(wakers->samples->context,
			      map_put(&wakers->futexes, sample->futex, wakeup));
	return sleeper->last;
}

void wakers_resolve(struct wakers *wakers, wakeup_id id, enum waker_kind kind, uint32_t stack)
{
	struct wakeup *wakeup = wakeup_of(&wakers->wakeups, id);

	if (wakeup) {
		wakeup->kind = kind;
		wakeup->stack = stack;
	}
}

wakeup_id wakers_end(struct wakers *wakers, const struct record *record, uint64_t began)
{
	struct sleeper *sleeper = map_get(&wakers->sleepers, record->tid);
	struct wakeup *wakeup = sleeper ? wakeup_of(&wakers->wakeups, sleeper->last) : NULL;
	bool was_woken = wakeup && wakeup->wait_id == record->sample.wait_id && !wakeup->resumed;

	/* A thread may be preempted between two tries. */
	if (was_woken || (sleeper && began <= sleeper->retry_until))
		sleeper->retry_until = record->time + RETRY_NS;
	if (!was_woken)
		return 0;
	wakeup->resumed = record->time;
	wakeup->on_futex_at_resume = last_on_futex(wakers, wakeup->futex);
	wakeup->has_ended = true;
	if (wakers->first_ended)
		wakeup_of(&wakers->wakeups, wakers->last_ended)->next_ended = sleeper->last;
	else
		wakers->first_ended = sleeper->last;
	return wakers->last_ended = sleeper->last;
}

bool wakers_take(struct wakers *wakers, wakeup_id id, struct sleep sleep)
{
	struct wakeup *wakeup = wakeup_of(&wakers->wakeups, id);

	if (!wakeup || !wakeup->has_ended)
		return false;
	sleep.to = MAX(sleep.from, wakeup->time);
	wakeup->sleep = sleep;
	wakeup->has_sleep = true;
	return true;
}

static bool forget_if_stale(void *value, void *arg)
{
	const struct wakers *wakers = arg;
	struct sleeper *sleeper = value;

	if (sleeper->last_time >= wakers->stale_before &&
	    wakeup_of(&wakers->wakeups, sleeper->last))
		return false;
	release(wakers, sleeper);
	free(sleeper);
	return true;
}

void wakers_prune(struct wakers *wakers, uint64_t time)
{
	wakers->stale_before = time - MIN(time, WAKER_PATIENCE_NS);
	wakers_release(wakers, wakers->stale_before);
	/* It is mostly outdated by then, and a futex that is in use is soon back. */
	if (wakers->futexes.count > 2 * (size_t)WAKEUPS_KEPT)
		map_deinit(&wakers->futexes);
	map_remove_if(&wakers->sleepers, forget_if_stale, wakers);
}

static void remap_wakeup(struct wakeup *wakeup, struct selection *selection)
{
	struct wait_place *place = &wakeup->sleep.place;

	if (wakeup->kind)
		wakeup->stack = selection_stack(selection, wakeup->stack);
	if (wakeup->has_sleep) {
		place->stack = selection_stack(selection, place->stack);
		place->task = selection_task(selection, place->task);
	}
}

void wakers_remap(struct wakers *wakers, struct selection *selection)
{
	struct wakeup *wakeup;

	for (wakeup_id id = wakers->wakeups.last; (wakeup = wakeup_of(&wakers->wakeups, id));
	     id--) {
		if (wakeup->time < wakers->stale_before && !wakeup->has_ended) {
			wakeup->kind = WAKER_UNKNOWN;
			wakeup->has_sleep = false;
		}
		remap_wakeup(wakeup, selection);
	}
	map_for_each(entry, &wakers->sleepers) {
		struct sleeper *sleeper = entry->value;

		if (sleeper->is_holding)
			remap_wakeup(&sleeper->held, selection);
	}
}

int wakers_start(struct wakers *wakers, struct wait_samples *samples)
{
	wakers->samples = samples;
	wakers->wakeups.ring = calloc(WAKEUPS_KEPT, sizeof(struct wakeup));
	return wakers->wakeups.ring ? 0 : -ENOMEM;
}

void wakers_deinit(struct wakers *wakers)
{
	map_for_each(entry, &wakers->sleepers)
		free(entry->value);
	map_deinit(&wakers->sleepers);
	map_deinit(&wakers->futexes);
	free(wakers->wakeups.ring);
}
