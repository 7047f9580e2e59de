/* Gathers the hits of events and the results of polling into one queue of firings. */
#include <inttypes.h>
#include <sys/timerfd.h>

#include "base/thread.h"
#include "capture/events/spec.h"
#include "command/common/message.h"
#include "command/trigger/poll.h"

/* It fires in the task that ran out of memory, before the victim and its cgroup can go. */
#define OOM_EVENT "oom:mark_victim"
/* An event may be hit thousands of times a second. */
#define HIT_PAUSE_NS NS_PER_S
/* Polling may tell of a kill twice, at the next poll and the one after. */
#define SAME_KILL_NS (TRIGGER_POLL_NS * 5 / 2)
#define QUEUED_MAX 64

struct attached_event {
	char *given;
	char *name; /* as its occurrences have it */
};

struct trigger_watch {
	const struct session_settings *settings;
	pid_t command;
	VEC(struct attached_event) events;
	struct trigger_poll *poll;
	uint64_t poll_at;
	int timer;

	pthread_mutex_t lock; /* for all that follows, and for setting the timer */
	struct triggers triggers;
	uint64_t fired_at[TRIGGERS_MAX];
	struct trigger_firing queue[QUEUED_MAX];
	size_t first, queued;
};

/* 0 disarms it. Setting it also makes it unreadable. */
static void set_timer(const struct trigger_watch *watch, uint64_t at)
{
	const struct itimerspec when = {
		.it_value = {(time_t)(at / NS_PER_S), (long)(at % NS_PER_S)}};

	timerfd_settime(watch->timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static void enqueue(struct trigger_watch *watch, size_t index, uint64_t time, const char *what)
{
	const struct trigger *trigger = &watch->triggers.items[index];
	struct trigger_firing *firing = &watch->queue[(watch->first + watch->queued) % QUEUED_MAX];
	char text[sizeof(firing->description)];

	watch->fired_at[index] = time;
	if (watch->queued == QUEUED_MAX)
		return;
	watch->queued++;
	*firing = (struct trigger_firing){.kind = trigger->kind, .time = time};
	snprintf(text, sizeof(text), "%.300s: %s", trigger->when, what);
	text_clean(firing->description, sizeof(firing->description), text, strlen(text));
	set_timer(watch, 1);
}

static const char *event_of(const struct trigger *trigger)
{
	return trigger->kind == TRIGGER_EVENT ? trigger->when
	       : trigger->kind == TRIGGER_OOM ? OOM_EVENT
					      : NULL;
}

static const struct attached_event *find_event(const struct trigger_watch *watch, const char *given)
{
	vec_for_each(event, &watch->events)
		if (given && strcmp(event->given, given) == 0)
			return event;
	return NULL;
}

static void describe_hit(const struct bd_occurrence *hit, bool is_oom, char *text, size_t capacity)
{
	const char *in = *hit->container ? " in container " : "";
	uint64_t victim = 0;

	for (size_t i = 0; is_oom && i < hit->field_count; i++)
		if (strcmp(hit->fields[i].name, "pid") == 0)
			victim = hit->fields[i].number;
	if (is_oom)
		snprintf(text, capacity,
			 "%s (%d)%s%s ran out of memory, and the kernel killed %" PRIu64, hit->comm,
			 hit->pid, in, hit->container, victim);
	else
		snprintf(text, capacity, "hit by %s (%d)%s%s", hit->comm, hit->pid, in,
			 hit->container);
}

static void on_occurrence(void *context, const struct bd_occurrence *hit)
{
	struct trigger_watch *watch = context;
	char what[400];

	if (hit->kind != BD_OCCURRENCE_SAMPLE)
		return;
	AUTO_LOCK(&watch->lock);
	for (size_t i = 0; i < watch->triggers.count; i++) {
		const struct trigger *trigger = &watch->triggers.items[i];
		const struct attached_event *event = find_event(watch, event_of(trigger));

		if (!event || strcmp(event->name, hit->event) != 0 ||
		    (watch->fired_at[i] && hit->time < watch->fired_at[i] + HIT_PAUSE_NS))
			continue;
		describe_hit(hit, trigger->kind == TRIGGER_OOM, what, sizeof(what));
		enqueue(watch, i, hit->time, what);
	}
}

static void on_polled(void *context, size_t index, const char *what)
{
	struct trigger_watch *watch = context;
	uint64_t now = now_ns();

	AUTO_LOCK(&watch->lock);
	/* The tracepoint has usually told of the same kill already. */
	if (watch->triggers.items[index].kind != TRIGGER_OOM || !watch->fired_at[index] ||
	    watch->fired_at[index] + SAME_KILL_NS < watch->poll_at)
		enqueue(watch, index, now, what);
}

static int attach(struct trigger_watch *watch, const struct trigger *trigger,
		  struct session_settings *settings, struct bd_error *error)
{
	const struct bd_event event = {.size = sizeof(event), .name = event_of(trigger)};
	CLEANUP(event_spec_deinit) struct event_spec spec = {0};
	AUTO_FREE char *given = NULL;
	int err;

	if (!event.name || find_event(watch, event.name))
		return 0;
	err = event_spec_parse(&event, settings->collector.frequency ?: 1, &spec, error);
	/* Without the tracepoint, the counters still tell of OOM kills. */
	if (err)
		return trigger->kind == TRIGGER_OOM ? 0 : err;
	given = strdup(event.name);
	if (!given || vec_reserve(&watch->events, 1))
		return fail_no_memory(error);
	watch->events.items[watch->events.count++] =
		(struct attached_event){TAKE(given), TAKE(spec.name)};
	settings->collector.on_occurrence = on_occurrence;
	settings->collector.context = watch;
	return chosen_events_make_live(&settings->events, event.name, error);
}

int trigger_watch_create(const struct triggers *triggers, struct session_settings *settings,
			 struct trigger_watch **watch, struct bd_error *error)
{
	struct trigger_watch *made = calloc(1, sizeof(*made));
	int err = 0;

	if (!made)
		return fail_no_memory(error);
	pthread_mutex_init(&made->lock, NULL);
	made->settings = settings;
	made->triggers = *triggers;
	made->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (made->timer < 0)
		err = fail_errno(error, "cannot make a timer");
	for (size_t i = 0; !err && i < triggers->count; i++)
		err = attach(made, &triggers->items[i], settings, error);
	if (err)
		trigger_watch_destroy(TAKE(made));
	*watch = made;
	return err;
}

void trigger_watch_destroy(struct trigger_watch *watch)
{
	if (!watch)
		return;
	trigger_poll_destroy(watch->poll);
	vec_for_each(event, &watch->events) {
		free(event->given);
		free(event->name);
	}
	vec_free(&watch->events);
	close_fd(&watch->timer);
	pthread_mutex_destroy(&watch->lock);
	free(watch);
}

int trigger_watch_start(struct trigger_watch *watch, pid_t command, struct bd_error *error)
{
	watch->command = command;
	return trigger_watch_change(watch, &watch->triggers, error);
}

int trigger_watch_change(struct trigger_watch *watch, const struct triggers *triggers,
			 struct bd_error *error)
{
	struct trigger_poll *poll;
	int err;

	for (size_t i = 0; i < triggers->count; i++) {
		const struct trigger *trigger = &triggers->items[i];

		if (trigger->kind == TRIGGER_EVENT && !find_event(watch, trigger->when))
			return fail(error, -EBUSY, "the new trigger '%s' takes a restart",
				    trigger->when);
	}
	err = trigger_poll_create(triggers, watch->settings, watch->command, &poll, error);
	if (err)
		return err;
	trigger_poll_destroy(watch->poll);
	watch->poll = poll;
	watch->poll_at = poll ? now_ns() + TRIGGER_POLL_NS : 0;
	AUTO_LOCK(&watch->lock);
	memmove(&watch->triggers, triggers, sizeof(*triggers));
	memset(watch->fired_at, 0, sizeof(watch->fired_at));
	watch->queued = 0;
	set_timer(watch, watch->poll_at);
	return 0;
}

int trigger_watch_fd(const struct trigger_watch *watch)
{
	return watch->timer;
}

bool trigger_watch_next(struct trigger_watch *watch, struct trigger_firing *firing)
{
	uint64_t now = now_ns();
	bool found;

	if (watch->poll && now >= watch->poll_at) {
		trigger_poll_run(watch->poll, &watch->triggers, on_polled, watch);
		watch->poll_at = now + TRIGGER_POLL_NS;
	}
	AUTO_LOCK(&watch->lock);
	found = watch->queued;
	if (found) {
		*firing = watch->queue[watch->first];
		watch->first = (watch->first + 1) % QUEUED_MAX;
		watch->queued--;
	}
	set_timer(watch, watch->queued ? 1 : watch->poll_at);
	return found;
}
