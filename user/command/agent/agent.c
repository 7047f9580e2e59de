/* backdraft agent: starts the parts, reloads their settings, and stops them in order. */
#include "command/agent/agent.h"

#include <malloc.h>

#include "command/agent/snapshot_dir.h"
#include "command/common/commands.h"
#include "command/common/message.h"

#define OWN_MAPPING_BYTES (128 * KIB)
#define UNRESPONSIVE_NS (120 * NS_PER_S)
/* Together, less than the 30 s after which Kubernetes kills. */
#define FINISH_NS (15 * NS_PER_S)
#define PUSH_FLUSH_NS (5 * NS_PER_S)

static void serve_health(struct client *client, void *context)
{
	const struct agent *agent = context;
	const struct collector_thread_state state = collector_thread_state(agent->collector_thread);

	if (state.failure.code || now_ns() > state.time + UNRESPONSIVE_NS)
		client_refuse(client, REFUSE_UNAVAILABLE, "the collector does not respond");
	else if (state.targets.is_over)
		client_refuse(client, REFUSE_UNAVAILABLE, "every target has ended");
	else
		client_answer(client, "text/plain; charset=utf-8", "ok\n", strlen("ok\n"));
}

static const struct route routes[] = {
	{"/", serve_viewer, AUDIENCE_ADMITTED},
	{"/snapshot", serve_snapshot, AUDIENCE_ADMITTED},
	{"/debug/pprof/profile", serve_pprof, AUDIENCE_ADMITTED},
	{"/diff", serve_diff, AUDIENCE_ADMITTED},
	{"/values", serve_values, AUDIENCE_ADMITTED},
	{"/overview", serve_overview, AUDIENCE_ADMITTED},
	{"/targets", serve_targets, AUDIENCE_ADMITTED},
	{"/metrics", serve_metrics, AUDIENCE_LOCAL},
	{"/healthz", serve_health, AUDIENCE_ANYONE},
	{0},
};

static void flush(struct agent *agent)
{
	saver_flush(&agent->saver);
	periods_flush(&agent->periods);
}

static void stop(struct agent *agent)
{
	if (agent->stopping)
		return;
	agent->stopping = true;
	server_stop_listening(&agent->server);
	event_del(agent->periods.timer);
	exports_cut_short(agent);
	flush(agent);
	history_stop(&agent->history);
	timer_set(agent->stop_deadline, FINISH_NS);
}

static void announce(const struct agent_settings *settings)
{
	CLEANUP(writer_deinit) struct writer subject = writer_to_memory();

	targets_describe(&settings->sampling.targets, &subject);
	print_notice("sampling %.*s, and keeping %s", (int)subject.buffer.count,
		     subject.buffer.items ?: "",
		     show_duration(settings->sampling.collector.window_ns).text);
}

static void on_firings(int fd __attribute__((unused)), short what __attribute__((unused)),
		       void *argument)
{
	struct agent *agent = argument;
	struct trigger_firing firing;

	while (trigger_watch_next(agent->watch, &firing))
		if (!agent->stopping)
			saver_trigger(&agent->saver, &firing);
}

/* Leaves `*source` NULL where the running collector will do, and then changes its triggers. */
static int prepare_source(struct agent *agent, struct agent_settings *settings,
			  struct agent_source **source, struct bd_error *error)
{
	if (agent->settings && agent_settings_collect_alike(agent->settings, settings)) {
		int err = trigger_watch_change(agent->watch, &settings->triggers, error);

		if (err != -EBUSY)
			return err;
	}
	return source_create(settings, source, error);
}

static int switch_source(struct agent *agent, struct agent_source *source, struct bd_error *error)
{
	event_del(agent->firings);
	agent->watch = source->watch;
	event_assign(agent->firings, agent->base, trigger_watch_fd(agent->watch),
		     EV_READ | EV_PERSIST, on_firings, agent);
	event_add(agent->firings, NULL);
	announce(source->settings);
	agent->source_started = now_ns();
	if (!agent->settings)
		return collector_thread_start(agent->collector_thread, source, error);
	print_notice("what is collected has changed, so the window starts afresh");
	flush(agent);
	history_flush(&agent->history);
	collector_thread_switch(agent->collector_thread, source);
	return 0;
}

/* What can fail on a reload comes first, so that a failure leaves the old settings running. */
static int apply(struct agent *agent, struct agent_settings *settings, struct bd_error *error)
{
	struct agent_source *source = NULL;
	AUTO_CLOSE int listener = -1;
	int err = server_prepare(&agent->server, &settings->access, &listener, error);

	if (!err && settings->triggers.count)
		err = snapshot_dir_check(settings->saving.directory, error);
	err = err ?: prepare_source(agent, settings, &source, error);
	if (err)
		return err;
	err = periods_configure(&agent->periods, settings, error);
	if (err) {
		if (agent->settings)
			trigger_watch_change(agent->watch, &agent->settings->triggers, NULL);
		source_destroy(source);
		return err;
	}
	err = source ? switch_source(agent, source, error) : 0;
	if (err)
		return err;
	saver_configure(&agent->saver, &settings->saving);
	history_configure(&agent->history, &settings->saving);
	server_switch(&agent->server, &settings->access, take_fd(&listener));
	agent_settings_release(agent->settings);
	agent->settings = settings;
	return 0;
}

static void reload(struct agent *agent)
{
	struct bd_error error;
	int status;
	struct agent_settings *settings = agent_settings_load(agent->argc, agent->argv, &status);

	if (settings && apply(agent, settings, &error)) {
		failure(&error);
		agent_settings_release(TAKE(settings));
	}
	agent->last_reload_failed = !settings;
	if (settings) {
		agent->reloads++;
		print_notice("reloaded the settings");
	} else {
		agent->failed_reloads++;
		print_warning("did not reload: the old settings keep running");
	}
}

static void on_signal(int fd, short what __attribute__((unused)), void *argument)
{
	struct agent *agent = argument;
	struct signalfd_siginfo info;

	while (read(fd, &info, sizeof(info)) == sizeof(info) && !agent->stopping) {
		if (info.ssi_signo == SIGHUP)
			reload(agent);
		else if (info.ssi_signo == SIGUSR2)
			saver_ask(&agent->saver);
		else
			stop(agent);
	}
}

/* A supervisor can start a sound agent, where a broken one would only serve stale profiles. */
static void on_failure(void *context, const struct bd_error *error)
{
	struct agent *agent = context;

	agent->status = failure(error);
	stop(agent);
}

static void on_stop_deadline(int fd __attribute__((unused)), short what __attribute__((unused)),
			     void *argument)
{
	const struct agent *agent = argument;

	print_warning("gave up on %s after %s",
		      collector_thread_is_idle(agent->collector_thread)
			      ? "slow clients"
			      : "unfinished snapshots and history",
		      show_duration(FINISH_NS).text);
	event_base_loopbreak(agent->base);
}

static int watch_signals(struct agent *agent, struct bd_error *error)
{
	AUTO_CLOSE int fd = signals_open(SIGNAL_SET(SIGINT, SIGTERM, SIGHUP, SIGUSR2));

	if (fd < 0)
		return fail_errno(error, "cannot watch for signals");
	agent->signals = event_new(agent->base, fd, EV_READ | EV_PERSIST, on_signal, agent);
	if (!agent->signals)
		return fail_no_memory(error);
	take_fd(&fd);
	return event_add(agent->signals, NULL) ? fail_no_memory(error) : 0;
}

static void log_libevent(int severity, const char *message)
{
	print_log(NULL, severity >= EVENT_LOG_ERR ? BD_LOG_WARNING : BD_LOG_DEBUG, message);
}

static int agent_init(struct agent *agent, struct bd_error *error)
{
	session_raise_descriptor_limit();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* By default this threshold grows, and the heap then keeps the peak of every export. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
	event_set_log_callback(log_libevent);
	agent->started_wall = clock_ns(CLOCK_REALTIME);
	agent->base = event_base_new();
	if (agent->base) {
		agent->stop_deadline = evtimer_new(agent->base, on_stop_deadline, agent);
		agent->firings = evtimer_new(agent->base, on_firings, agent);
	}
	if (!agent->stop_deadline || !agent->firings)
		return fail_no_memory(error);
	if (watch_signals(agent, error) ||
	    server_init(&agent->server, agent->base, routes, agent, error) ||
	    collector_thread_create(agent->base, on_failure, agent, &agent->collector_thread,
				    error) ||
	    saver_init(&agent->saver, agent->base, agent->collector_thread, error) ||
	    history_init(&agent->history, agent->base, agent->collector_thread, error))
		return error->code;
	return periods_init(&agent->periods, agent->base, agent->collector_thread, error);
}

static void agent_deinit(struct agent *agent)
{
	server_deinit(&agent->server);
	if (agent->firings)
		event_free(agent->firings);
	collector_thread_destroy(agent->collector_thread);
	history_deinit(&agent->history);
	periods_deinit(&agent->periods);
	saver_deinit(&agent->saver);
	if (agent->signals) {
		int fd = event_get_fd(agent->signals);

		event_free(agent->signals);
		close(fd);
	}
	if (agent->stop_deadline)
		event_free(agent->stop_deadline);
	if (agent->base)
		event_base_free(agent->base);
	agent_settings_release(agent->settings);
}

static void run(struct agent *agent)
{
	while (!agent->stopping || !collector_thread_is_idle(agent->collector_thread) ||
	       agent->server.held_count)
		if (event_base_loop(agent->base, EVLOOP_ONCE) || event_base_got_break(agent->base))
			break;
	push_flush(agent->periods.push, now_ns() + PUSH_FLUSH_NS);

	const struct bd_ledger ledger =
		collector_thread_state(agent->collector_thread).stats.samples;

	print_notice("stopped after %s samples, of which %s were lost",
		     show_count(ledger.taken).text,
		     show_count(ledger.overwritten + ledger.dropped).text);
}

int agent_main(int argc, char **argv)
{
	CLEANUP(agent_deinit) struct agent agent = {.argc = argc, .argv = argv};
	struct agent_settings *settings = agent_settings_load(argc, argv, &agent.status);
	struct bd_error error;

	if (!settings || settings->check_only) {
		agent_settings_release(settings);
		return agent.status;
	}
	if (agent_init(&agent, &error) || apply(&agent, settings, &error)) {
		agent_settings_release(settings);
		return failure(&error);
	}
	run(&agent);
	return agent.status;
}
