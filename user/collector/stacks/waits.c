#include "collector/stacks/waits.h"

/* With more open waits than this, slices grow longer, to keep their number in bounds. */
#define SLICES_PER_SECOND 2000
/* A wake-up is reported late, so slicing a short wait could count its queueing as sleep. */
#define SLICE_MIN_NS (NS_PER_S / 2)

struct wait {
	uint64_t id;
	uint64_t began;
	uint64_t noted;		 /* the time of its latest record; no slice is dated earlier */
	uint64_t accounted;	 /* up to this time it is in the profile */
	uint64_t woken, end;	 /* UINT64_MAX while they are not known */
	uint64_t certain_until;	 /* it was surely open until this time */
	uint64_t unconfirmed_at; /* when a loss that may hide its end was seen, or 0 */
	uint64_t blocked_ns, queued_ns; /* of the unsampled waits that it stands for */
	struct wait_place place;
	wakeup_id wakeup;
	bool resolved, failed; /* its walk has ended; and did so without a stack */
};

static struct profile_event *event_of(const struct waits *waits)
{
	return &waits->context->profile->events.items[waits->event];
}

/* Adds a sample for `length` nanoseconds of the wait. */
static void charge(struct waits *waits, const struct wait *wait, uint64_t length,
		   enum wait_state state)
{
	struct wait_place place = wait->place;

	place.state = state;
	if (wait->failed)
		waits->samples.unkept_ns += length;
	else
		wait_samples_add(&waits->samples, &place, NO_CAUSE,
				 MAX(wait->accounted, wait->noted), length);
}

static void account(struct waits *waits, struct wait *wait, uint64_t until, enum wait_state state)
{
	uint64_t length = until - MIN(until, wait->accounted);

	wait->accounted += length;
	charge(waits, wait, length, state);
}

static void account_until(struct waits *waits, struct wait *wait, uint64_t time)
{
	account(waits, wait, MIN(time, wait->woken), wait->place.state);
	account(waits, wait, time, WAIT_RUNNABLE);
}

/* Leaves what remains of the wait's sleep to be charged to its waker. */
static void hand_over_sleep(struct waits *waits, struct wait *wait)
{
	uint64_t until = MAX(wait->accounted, MIN(wait->end, wait->woken));
	struct sleep sleep = {
		.place = wait->place,
		.from = wait->accounted,
		.weight_ns = until - wait->accounted + wait->blocked_ns,
		.earliest = wait->noted,
	};

	if (!wait->failed && wakers_take(&waits->wakers, wait->wakeup, sleep)) {
		wait->accounted = until;
		wait->blocked_ns = 0;
	}
}

static void finish_if_complete(struct waits *waits, struct wait *wait)
{
	if (!wait->resolved || wait->end == UINT64_MAX)
		return;
	if (wait->wakeup)
		hand_over_sleep(waits, wait);
	account_until(waits, wait, wait->end);
	charge(waits, wait, wait->blocked_ns, wait->place.state);
	charge(waits, wait, wait->queued_ns, WAIT_RUNNABLE);
	free(wait);
}

/* The time that the wait adds to the profile in all, if it ends at `end`. */
static uint64_t weight_until(const struct wait *wait, uint64_t end)
{
	return MAX(end, wait->accounted) - wait->began + wait->blocked_ns + wait->queued_ns;
}

/* `noted` is the time of the record that ends it, or 0 without one. */
static void close_wait(struct waits *waits, struct wait *wait, uint64_t end, uint64_t noted)
{
	uint64_t weight = weight_until(wait, end);

	waits->received.waited_ns += weight;
	if (noted > waits->audit.time)
		waits->audit.later.waited_ns += weight;
	wait->end = end;
	finish_if_complete(waits, wait);
}

/* Closes a wait whose end was lost, at the last time at which it was surely open. */
static void give_up(struct waits *waits, struct wait *wait)
{
	waits->unpaired++;
	close_wait(waits, wait, wait->unconfirmed_at ? wait->certain_until : 0, 0);
}

/* Divides `weight` between sleep and queueing as the sample's own time is divided. */
static void add_weight(struct wait *wait, const struct sample_record *sample, uint64_t weight)
{
	uint64_t length = sample->blocked_ns + sample->queued_ns;

	wait->queued_ns = length ? (unsigned __int128)weight * sample->queued_ns / length : 0;
	wait->blocked_ns = weight - wait->queued_ns;
}

static uint64_t no_later_than_the_end(const struct waits *waits, uint64_t time)
{
	uint64_t end = wait_hooks_end(waits->hooks);

	return MIN(time, end);
}

/* The record shows that the wait was open at its time. Its end may have been lost since. */
static void note_open(struct waits *waits, struct wait *wait, const struct record *sample)
{
	wait->noted = wait->certain_until = no_later_than_the_end(waits, sample->time);
	wait->unconfirmed_at = sample->time <= waits->last_loss ? waits->last_loss : 0;
	if (sample->sample.queued_ns)
		wait->woken = wait->began + sample->sample.blocked_ns;
}

struct wait *waits_begin(struct waits *waits, const struct record *record)
{
	const struct sample_record *sample = &record->sample;

	if (!waits->enabled || sample->event != waits->event || sample->wait_half == WAIT_WAKER)
		return NULL;
	if (!sample->wait_half) {
		waits->received.running_samples++;
		waits->audit.later.running_samples += record->time > waits->audit.time;
		return NULL;
	}

	struct wait *wait = map_get(&waits->open, record->tid);

	if (wait && wait->id == sample->wait_id && sample->wait_half == WAIT_BEGINS) {
		note_open(waits, wait, record);
		return NULL;
	}
	if (wait)
		give_up(waits, map_remove(&waits->open, record->tid));
	wait = malloc(sizeof(*wait));
	if (!wait ||
	    (sample->wait_half == WAIT_BEGINS && map_put(&waits->open, record->tid, wait))) {
		free(wait);
		context_check(waits->context, -ENOMEM);
		return NULL;
	}

	uint64_t began = wait_hooks_beginning(waits->hooks, sample->wait_id);

	*wait = (struct wait){
		.id = sample->wait_id,
		.began = began,
		.accounted = began,
		.woken = UINT64_MAX,
		.end = UINT64_MAX,
		.place = {.cpu = record->cpu, .state = sample->wait_state},
	};
	note_open(waits, wait, record);
	if (sample->wait_half == WAIT_WHOLE) {
		wait->wakeup = wakers_end(&waits->wakers, record, wait->began);
		add_weight(wait, sample, sample->weight_ns);
		close_wait(waits, wait, began, record->time);
	}
	return wait;
}

wakeup_id waits_add_waker(struct waits *waits, const struct record *record)
{
	if (record->sample.wait_half != WAIT_WAKER)
		return 0;
	return wakers_add(&waits->wakers, record,
			  wait_hooks_beginning(waits->hooks, record->sample.wait_id));
}

void waits_resolve(struct waits *waits, struct wait *wait, int stack, uint32_t task)
{
	ASSERT(!wait->resolved);
	wait->resolved = true;
	wait->place.stack = MAX(stack, 0);
	wait->place.task = task;
	wait->failed = stack < 0;
	finish_if_complete(waits, wait);
}

static uint64_t running_period(const struct waits *waits)
{
	return waits->context->events[waits->event].attr.sample_period;
}

/* Only a running sample counts here. A wait's lost time is counted in charge(). */
void waits_count_unkept(struct waits *waits, const struct sample_record *sample)
{
	if (waits->enabled && sample->event == waits->event && !sample->wait_half)
		waits->samples.unkept_ns += running_period(waits);
}

void waits_end(struct waits *waits, const struct record *record)
{
	const struct sample_record *sample = &record->sample;
	struct wait *wait = map_remove(&waits->open, record->tid);
	uint64_t length = sample->blocked_ns + sample->queued_ns;

	if (!wait || wait->id != sample->wait_id) {
		waits->unpaired++;
		if (wait)
			give_up(waits, wait);
		return;
	}
	/* A snapshot that was taken while the wait was unconfirmed lacks this time. */
	if (wait->unconfirmed_at)
		wait->noted = no_later_than_the_end(waits, record->time);
	wait->woken = wait->began + sample->blocked_ns;
	wait->wakeup = wakers_end(&waits->wakers, record, wait->began);
	add_weight(wait, sample, sample->weight_ns - MIN(sample->weight_ns, length));
	close_wait(waits, wait, wait->began + length, record->time);
}

void waits_lose(struct waits *waits, uint64_t time)
{
	waits->last_loss = now_ns();
	wait_hooks_recheck(waits->hooks);
	map_for_each(entry, &waits->open) {
		struct wait *wait = entry->value;

		if (wait->unconfirmed_at)
			continue;
		wait->unconfirmed_at = waits->last_loss;
		wait->certain_until = no_later_than_the_end(waits, MAX(time, wait->certain_until));
	}
}

static bool give_up_if_not_found(void *value, void *arg)
{
	struct wait *wait = value;
	struct waits *waits = arg;

	if (!wait->unconfirmed_at || wait->unconfirmed_at >= waits->last_checked)
		return false;
	give_up(waits, wait);
	return true;
}

/* Ends each wait that became unconfirmed before `time`, unless the sweep begun then found it. */
static void end_unconfirmed(struct waits *waits, uint64_t time)
{
	waits->last_checked = time;
	if (waits->last_loss)
		map_remove_if(&waits->open, give_up_if_not_found, waits);
}

static uint64_t slice_ns(const struct waits *waits)
{
	return NS_PER_S * (1 + waits->open.count / SLICES_PER_SECOND);
}

static void slice_longer_than(struct waits *waits, uint64_t time, uint64_t least)
{
	uint64_t step = slice_ns(waits);

	time = no_later_than_the_end(waits, time);
	waits->last_sliced = MAX(waits->last_sliced, time);
	map_for_each(entry, &waits->open) {
		struct wait *wait = entry->value;
		uint64_t until = wait->unconfirmed_at ? MIN(time, wait->certain_until) : time;

		if (!wait->resolved || wait->began + least > time)
			continue;
		/* Time that was kept back for a waker is cut up as it would have been. */
		while (waits->context->options->wakers && wait->accounted + 2 * step <= until)
			account_until(waits, wait, wait->accounted + step);
		account_until(waits, wait, until);
	}
}

void waits_slice(struct waits *waits, uint64_t time)
{
	slice_longer_than(waits, time, 0);
	wakers_release(&waits->wakers, UINT64_MAX);
}

static uint64_t shortfall(uint64_t due, uint64_t received)
{
	return due - MIN(due, received);
}

static uint64_t lost_time(const struct waits *waits, struct wait_totals kernel,
			  struct wait_totals ours)
{
	const struct profile_event *event = event_of(waits);
	uint64_t ticks =
		shortfall(kernel.running_samples, ours.running_samples) + event->causes.skipped;

	return shortfall(kernel.waited_ns, ours.waited_ns) + waits->sweeper.untracked_ns +
	       waits->samples.unkept_ns + ticks * running_period(waits) +
	       event->ledger.throttled_ns;
}

/*
 * Updates the lost time. A record that is being written may be in the kernel's totals and not yet
 * in ours, so they are compared only after a loss, and while any waits are unconfirmed.
 */
static void audit(struct waits *waits)
{
	struct profile_event *event = event_of(waits);
	const struct bd_ledger *ledger = &event->ledger;
	uint64_t losses = ledger->overwritten + ledger->dropped + ledger->throttled_ns +
			  waits->unpaired + waits->sweeper.untracked_ns + waits->samples.unkept_ns;
	struct wait_totals ours = {
		waits->received.waited_ns - waits->audit.later.waited_ns,
		waits->received.running_samples - waits->audit.later.running_samples,
	};

	if (losses != waits->audit.losses) {
		/* The kernel's total includes the unconfirmed waits whose ends were lost. */
		map_for_each(entry, &waits->open) {
			const struct wait *wait = entry->value;

			if (wait->unconfirmed_at)
				ours.waited_ns += weight_until(wait, wait->certain_until);
		}

		uint64_t lost_ns = lost_time(waits, waits->audit.kernel, ours);

		event->lost_ns = MAX(event->lost_ns, lost_ns);
	}
	if (waits->audit.time > waits->sweeper.whole_until &&
	    waits->last_checked > waits->last_loss)
		waits->audit.losses = losses;
	waits->audit.kernel = wait_hooks_totals(waits->hooks);
	waits->audit.time = now_ns();
	waits->audit.later = (struct wait_totals){0};
}

/* Ends unconfirmed waits, slices, counts the lost time and sweeps, each when it is due. */
static void poll_waits(void *self)
{
	struct waits *waits = self;
	struct sweeper *sweeper = &waits->sweeper;
	uint64_t watermark = waits->context->watermark;
	/* A slice can get no waker, so with wakers a wait has some time to end first. */
	uint64_t due =
		watermark - MIN(watermark, waits->context->options->wakers ? WAKER_PATIENCE_NS : 0);

	if (!waits->context->sampling || wait_hooks_end(waits->hooks) != UINT64_MAX)
		return;
	if (watermark > sweeper->whole_until && waits->last_checked != sweeper->whole_from)
		end_unconfirmed(waits, sweeper->whole_from);
	if (due >= waits->last_sliced + slice_ns(waits))
		slice_longer_than(waits, due, SLICE_MIN_NS);
	if (watermark > waits->audit.time)
		audit(waits);
	sweeper_poll(sweeper);
}

static void start_first_sweep(void *self)
{
	sweeper_poll(&((struct waits *)self)->sweeper);
}

bool waits_close(struct waits *waits)
{
	if (!waits->enabled || waits->is_closed)
		return true;
	/* Every loss up to the end must be known, so that the last sweep makes up for it. */
	if (waits->context->watermark < wait_hooks_end(waits->hooks) ||
	    !sweeper_finish(&waits->sweeper))
		return false;
	waits_slice(waits, UINT64_MAX);
	waits->open_at_end_ns = wait_hooks_stop(waits->hooks);
	waits->is_closed = true;
	return true;
}

/* Completes the samples and the lost time. */
static void finish(void *self, uint64_t time __attribute__((unused)))
{
	struct waits *waits = self;
	struct wait_totals kernel = wait_hooks_totals(waits->hooks), ours;

	end_unconfirmed(waits, UINT64_MAX);
	wakers_settle(&waits->wakers, UINT64_MAX);
	waits_slice(waits, UINT64_MAX);
	kernel.waited_ns += waits->open_at_end_ns;
	ours = waits->received;
	map_for_each(entry, &waits->open)
		ours.waited_ns += weight_until(entry->value, 0);
	event_of(waits)->lost_ns = lost_time(waits, kernel, ours);
}

void waits_request_sweep(void *self)
{
	sweeper_request(&((struct waits *)self)->sweeper);
}

static int start(void *self)
{
	struct waits *waits = self;

	return waits->context->options->wakers ? wakers_start(&waits->wakers, &waits->samples) : 0;
}

static void prune(void *self, uint64_t time)
{
	wakers_prune(&((struct waits *)self)->wakers, time);
}

static void publish(void *self, struct bd_stats *stats)
{
	stats->unpaired_waits = ((struct waits *)self)->unpaired;
}

static void remap(void *self, struct selection *selection)
{
	struct waits *waits = self;

	map_for_each(entry, &waits->open) {
		struct wait *wait = entry->value;

		if (wait->resolved && !wait->failed) {
			wait->place.stack = selection_stack(selection, wait->place.stack);
			wait->place.task = selection_task(selection, wait->place.task);
		}
	}
	wakers_remap(&waits->wakers, selection);
}

static void deinit(void *self)
{
	struct waits *waits = self;

	map_for_each(entry, &waits->open)
		free(entry->value);
	map_deinit(&waits->open);
	wakers_deinit(&waits->wakers);
	wait_samples_deinit(&waits->samples);
	sweeper_deinit(&waits->sweeper);
}

PART waits_init(struct waits *waits, struct context *context)
{
	const struct wait_hooks *hooks = capture_facts(context->capture)->waits;

	*waits = (struct waits){context, hooks, .enabled = hooks};
	if (!hooks)
		return (struct part){waits, .remap = part_has_no_indexes};
	waits->event = hooks->event;
	waits->samples = (struct wait_samples){context, .event = hooks->event};
	sweeper_init(&waits->sweeper, context, hooks);
	return (struct part){waits,
			     .start = start,
			     .begin = start_first_sweep,
			     .target_added = waits_request_sweep,
			     .poll = poll_waits,
			     .publish = publish,
			     .prune = prune,
			     .remap = remap,
			     .end = finish,
			     .deinit = deinit};
}
