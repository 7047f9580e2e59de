#include "command/agent/periods.h"

#include <malloc.h>

#include "command/agent/server.h"
#include "command/common/message.h"
#include "profile/profile.h"

struct period {
	struct snapshot_job snapshot;
	struct periods *periods;
	struct bd_quality quality;
	struct bd_profile *profile; /* to push */
};

static int period_work(struct snapshot_job *snapshot)
{
	struct period *period = (struct period *)snapshot;

	/* Over months, what a burst of work has freed should go back to the machine. */
	malloc_trim(0);
	period->profile = TAKE(snapshot->profile);
	period->quality.size = sizeof(period->quality);
	return bd_profile_quality(period->profile, &period->quality)
		       ? fail_no_memory(&snapshot->error)
		       : 0;
}

static void period_finish(struct snapshot_job *snapshot)
{
	struct period *period = (struct period *)snapshot;
	struct periods *periods = period->periods;

	periods->under_way--;
	if (snapshot->status) {
		periods->failed++;
		print_warning("a span was neither measured nor pushed: %s",
			      snapshot->error.message);
		return;
	}
	periods->quality.frames_named += period->quality.frames_named;
	periods->quality.frames_unnamed += period->quality.frames_unnamed;
	periods->quality.frames_unmapped += period->quality.frames_unmapped;
	if (periods->pushes && snapshot->from && period->profile->info.start > snapshot->from) {
		periods->failed++;
		print_warning("%s of samples left the window before they could be pushed: raise "
			      "--window-size or --window, or lower --push-interval",
			      show_duration(period->profile->info.start - snapshot->from).text);
	}
	if (periods->pushes)
		push_submit(periods->push, TAKE(period->profile));
}

static void period_deinit(struct snapshot_job *snapshot)
{
	bd_profile_destroy(((struct period *)snapshot)->profile);
}

static const struct snapshot_job_type period_type = {period_work, period_finish, period_deinit};

void periods_flush(struct periods *periods)
{
	struct period *period = calloc(1, sizeof(*period));

	/* Without memory, the next span will include this one. */
	if (!period)
		return;
	period->periods = periods;
	period->snapshot.type = &period_type;
	period->snapshot.from = periods->next_from;
	period->snapshot.to = periods->next_from = now_ns();
	periods->under_way++;
	collector_thread_submit(periods->collector_thread, &period->snapshot);
}

static void on_timer(int fd __attribute__((unused)), short what __attribute__((unused)),
		     void *argument)
{
	struct periods *periods = argument;

	if (!periods->under_way)
		periods_flush(periods);
}

int periods_init(struct periods *periods, struct event_base *base,
		 struct collector_thread *collector_thread, struct bd_error *error)
{
	*periods = (struct periods){.collector_thread = collector_thread};
	periods->timer = event_new(base, -1, EV_PERSIST, on_timer, periods);
	periods->push = push_create(print_log);
	return periods->timer && periods->push ? 0 : fail_no_memory(error);
}

void periods_deinit(struct periods *periods)
{
	if (periods->timer)
		event_free(periods->timer);
	push_destroy(periods->push);
}

int periods_configure(struct periods *periods, const struct agent_settings *settings,
		      struct bd_error *error)
{
	int err = push_configure(periods->push, &settings->push, error);

	if (err)
		return err;
	periods->pushes = settings->push.urls;
	if (periods->interval_ns != settings->push_interval_ns)
		timer_set(periods->timer, settings->push_interval_ns);
	periods->interval_ns = settings->push_interval_ns;
	return 0;
}
