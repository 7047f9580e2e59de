#include "command/record/flight.h"

#include <sys/epoll.h>

#include "command/common/message.h"
#include "command/record/record.h"
#include "container/memory_limit.h"
#include "profile/clip.h"

#define DEFAULT_LIMIT (256 * MIB)
#define LEAST_LIMIT (64 * KIB)
/* A save begins a little after its moment, and must still find the window's start. */
#define SLACK_NS (2 * NS_PER_S)
#define LONGEST_NS (365ULL * 24 * 3600 * NS_PER_S)
#define REQUESTS_MAX 64

const struct cli_option flight_options[] = {
	{"last", 0, "DURATION",
	 "keep only this much of the past; save it at the end, on a trigger, or on SIGUSR2 (to "
	 "numbered files too, and carry on)",
	 OPTION(duration, struct flight, last_ns)},
	{0},
};

void flight_init(struct flight *flight, struct session *session, struct outputs *outputs,
		 const struct debug_files *debug)
{
	*flight = (struct flight){
		.session = session, .outputs = outputs, .debug = debug, .signals = -1, .wake = -1};
}

void flight_deinit(struct flight *flight)
{
	trigger_watch_destroy(flight->watch);
	vec_free(&flight->requests);
	close_fd(&flight->signals);
	close_fd(&flight->wake);
}

int flight_settle(struct flight *flight, struct session_settings *settings)
{
	uint64_t after = flight->triggers.after_ns;
	const char *orphan = flight->triggers.count		? "--trigger"
			     : after				? "--after"
			     : settings->collector.window_bytes ? "--window-size"
								: NULL;

	if (!flight->last_ns && orphan)
		return usage_error("record", "%s needs a window: add --last DURATION", orphan);
	if (!flight->last_ns)
		return STATUS_OK;
	if (flight->last_ns > LONGEST_NS || after > LONGEST_NS)
		return usage_error("record", "--last and --after can be at most a year");
	/* Without --window-size, this is what the collector will choose. The summary shows it. */
	flight->report.limit_bytes = settings->collector.window_bytes
					     ?: MIN(DEFAULT_LIMIT, own_memory_allowance().share);
	if (flight->report.limit_bytes < LEAST_LIMIT)
		return usage_error("record", "--window-size must be at least 64K");
	settings->collector.window_ns = flight->last_ns + after + SLACK_NS;
	return STATUS_OK;
}

int flight_add_triggers(struct flight *flight, struct session_settings *settings)
{
	struct bd_error error;

	if (flight->last_ns &&
	    trigger_watch_create(&flight->triggers, settings, &flight->watch, &error))
		return session_status(settings, failure(&error));
	return STATUS_OK;
}

static int wake_on(const struct flight *flight, int fd)
{
	struct epoll_event readable = {.events = EPOLLIN};

	return epoll_ctl(flight->wake, EPOLL_CTL_ADD, fd, &readable);
}

int flight_start(struct flight *flight, bool quiet)
{
	struct session *session = flight->session;
	struct bd_error error;

	if (!flight->last_ns)
		return STATUS_OK;

	flight->quiet = quiet;
	flight->signals = signals_open(SIGNAL_SET(SIGUSR2));
	flight->wake = epoll_create1(EPOLL_CLOEXEC);
	if (flight->signals < 0 || flight->wake < 0 || wake_on(flight, flight->signals) ||
	    wake_on(flight, trigger_watch_fd(flight->watch))) {
		print_error("cannot watch for SIGUSR2 and triggers: %s", errno_text(-errno));
		return STATUS_FAILED;
	}
	session->wake_fd = flight->wake;
	return trigger_watch_start(flight->watch, session->launch.pid, &error) ? failure(&error)
									       : STATUS_OK;
}

uint64_t flight_due(const struct flight *flight)
{
	uint64_t after = flight->triggers.after_ns;

	return MIN(flight->fired.time ? flight->fired.time + after : UINT64_MAX,
		   flight->requests.count ? flight->requests.items[0] + after : UINT64_MAX);
}

static const char *explain_shortfall(const struct flight *flight, uint64_t start)
{
	struct bd_stats stats = {.size = sizeof(stats)};

	/* Sampling begins just before the session takes note of it. */
	if (start <= flight->session->started_at)
		return "start";
	bd_collector_stats(flight->session->collector, &stats);
	return stats.window_evicted ? "memory" : "delay";
}

/* Takes --last before `moment`, and all that has followed it. */
static int take(struct flight *flight, uint64_t moment, struct bd_profile **profile,
		struct bd_error *error)
{
	struct bd_profile_info info = {.size = sizeof(info)};
	struct bd_quality quality = {.size = sizeof(quality)};
	uint64_t from = moment - MIN(moment, flight->last_ns);
	int err = bd_collector_snapshot_from(flight->session->collector, from, profile, error);

	if (err)
		return err;
	bd_profile_info(*profile, &info);
	if (info.start > flight->session->started_at)
		profile_clip_waits(*profile, info.start, 0);
	bd_profile_quality(*profile, &quality);
	flight->report = (struct window_report){
		.asked_ns = flight->last_ns + (info.end - MIN(info.end, moment)),
		.held_ns = info.end - info.start,
		.samples = quality.samples,
		.limit_bytes = flight->report.limit_bytes,
		.short_of = info.start > from ? explain_shortfall(flight, info.start) : NULL,
		.trigger = flight->fired.time ? flight->fired.description : NULL,
	};
	return 0;
}

static void save_request(struct flight *flight, uint64_t moment)
{
	const struct window_report *report = &flight->report;
	CLEANUP(writer_deinit) struct writer names = writer_to_memory();
	struct bd_profile *profile;
	struct bd_error error;

	if (take(flight, moment, &profile, &error)) {
		flight->status = failure(&error);
		return;
	}
	debug_files_apply(flight->debug, profile);
	flight->outputs->write.title = flight->outputs->write.title ?: flight->session->subject;
	if (flight_files_save(flight->outputs, profile, &flight->number, &names))
		flight->status = STATUS_FAILED;
	bd_profile_destroy(profile);
	if (report->short_of && strcmp(report->short_of, "memory") == 0)
		print_warning("the window held only %s of %s: raise --window-size",
			      show_duration(report->held_ns).text,
			      show_duration(report->asked_ns).text);
	if (!flight->quiet && names.buffer.count)
		print_notice("saved the last %s (%s samples) to %.*s",
			     show_duration(report->held_ns).text, show_count(report->samples).text,
			     (int)names.buffer.count, names.buffer.items);
}

static void listen_for_causes(struct flight *flight)
{
	uint64_t after = flight->triggers.after_ns;
	struct trigger_firing firing;
	struct signalfd_siginfo info;

	while (trigger_watch_next(flight->watch, &firing)) {
		if (flight->fired.time)
			continue;
		flight->fired = firing;
		if (!flight->quiet && after && !flight->session->stopped_at)
			print_notice("%s; recording %s more", firing.description,
				     show_duration(after).text);
	}
	while (read(flight->signals, &info, sizeof(info)) == sizeof(info))
		if (flight->requests.count == REQUESTS_MAX || vec_push(&flight->requests, now_ns()))
			print_warning("too many saves are waiting, so this SIGUSR2 is ignored");
}

static void save_requests(struct flight *flight, uint64_t until)
{
	uint64_t *moments = flight->requests.items;

	while (flight->requests.count && moments[0] + flight->triggers.after_ns <= until) {
		save_request(flight, moments[0]);
		memmove(moments, moments + 1, --flight->requests.count * sizeof(*moments));
	}
}

bool flight_step(struct flight *flight)
{
	if (!flight->last_ns)
		return true;
	listen_for_causes(flight);
	if (flight->fired.time && now_ns() >= flight->fired.time + flight->triggers.after_ns)
		return false;
	save_requests(flight, now_ns());
	return true;
}

int flight_snapshot(struct flight *flight, struct bd_profile **profile, struct bd_error *error)
{
	struct session *session = flight->session;

	if (!flight->last_ns)
		return bd_collector_snapshot(session->collector, profile, error);
	/* A hit may have been the last thing that the target did. */
	bd_collector_step(session->collector, NULL);
	listen_for_causes(flight);
	save_requests(flight, UINT64_MAX);
	return take(flight, MIN(flight->fired.time ?: UINT64_MAX, session->stopped_at), profile,
		    error);
}

void flight_await_command(struct flight *flight)
{
	struct session *session = flight->session;

	if (!flight->last_ns || session->end != SESSION_RUNNING ||
	    !launch_is_running(&session->launch))
		return;
	if (!flight->quiet)
		print_notice("the recording is over; waiting for %s to end",
			     session->settings->command[0]);
	session_await_command(session);
}
