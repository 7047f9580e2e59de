#include "command/session/session.h"

#include <sys/resource.h>

#include "base/assert.h"
#include "command/common/message.h"
#include "command/common/proc_status.h"
#include "command/session/privileges.h"

#define LINGER_NS NS_PER_S
#define GRACE_SECONDS 5
#define NEVER UINT64_MAX

enum {
	WATCH_SIGNALS,
	WATCH_COLLECTOR,
	WATCH_WAKE,
	WATCH_PROCESSES,
};

/* The subject becomes the title of outputs, so it leaves out arguments: they may be secrets. */
static void describe_subject(struct session *session)
{
	const struct session_settings *settings = session->settings;
	CLEANUP(writer_deinit) struct writer text = writer_to_memory();
	size_t length;

	if (targets_are_given(&settings->targets))
		targets_describe(&settings->targets, &text);
	else if (settings->command)
		writer_text(&text, path_base(settings->command[0]));
	length = text_clean(session->subject, sizeof(session->subject) - strlen("..."),
			    text.buffer.items ?: "", text.buffer.count);
	if (length < text.buffer.count)
		memcpy(session->subject + length, "...", sizeof("..."));
}

/* Each CPU takes several descriptors, and so does each binary while it is being read. */
void session_raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static bool is_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

sigset_t session_with_stop_signals(sigset_t signals)
{
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	/* nohup asks for the recording to go on. */
	if (!is_ignored(SIGHUP))
		sigaddset(&signals, SIGHUP);
	return signals;
}

static int watch(struct session *session, int fd)
{
	return vec_push(&session->watched, (struct pollfd){.fd = fd, .events = POLLIN});
}

static int watch_signals(struct session *session, struct bd_error *error)
{
	AUTO_CLOSE int fd =
		signals_open(session_with_stop_signals(SIGNAL_SET(SIGCHLD, SIGTSTP, SIGQUIT)));

	if (fd < 0)
		return fail_errno(error, "cannot watch for signals");
	if (watch(session, fd))
		return fail_no_memory(error);
	take_fd(&fd);
	/* A closed pipe or a size limit fails one write, and the other outputs are still wanted. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	while (session->watched.count < WATCH_PROCESSES)
		if (watch(session, -1))
			return fail_no_memory(error);
	return 0;
}

static bool ends_with_processes(const struct session_settings *settings)
{
	return !settings->command && targets_are_processes(&settings->targets);
}

static int watch_processes(struct session *session, struct bd_error *error)
{
	option_list_for_each(pid, session->settings->targets.pids) {
		AUTO_CLOSE int fd = process_open_pidfd(*pid);

		if (fd < 0 && errno == ESRCH)
			continue;
		if (fd < 0)
			print_warning("cannot tell when %d exits (%s): stop with Ctrl-C or -d",
				      *pid, errno_text(-errno));
		/* poll() passes over a negative descriptor, so that process never seems to end. */
		if (watch(session, fd))
			return fail_no_memory(error);
		take_fd(&fd);
	}
	return 0;
}

/* The collector prepares for the languages that the command and its script mention. */
static int create_collector(struct session *session, struct bd_error *error)
{
	struct bd_options options = session->settings->collector;
	AUTO_VEC VEC(const char *) words = {0};
	int status = vec_push(&words, session->launch.script);

	for (char *const *word = session->settings->command; !status && word && *word; word++)
		status = vec_push(&words, *word);
	if (status || vec_push(&words, NULL))
		return fail_no_memory(error);
	options.command = words.items;
	return bd_collector_create(&options, &session->collector, error);
}

int session_init(struct session *session, const struct session_settings *settings)
{
	struct bd_error error;

	*session = (struct session){.settings = settings};
	if (settings->launched) {
		session->launch = *settings->launched;
	} else if (settings->command &&
		   launch_init(&session->launch, settings->command, settings->user,
			       settings->command_streams, &error)) {
		failure(&error);
		return session->launch.status;
	}
	session_raise_descriptor_limit();
	describe_subject(session);
	if (watch_signals(session, &error) || create_collector(session, &error) ||
	    session_configure(settings, session->launch.pid, session->collector, &error) ||
	    (ends_with_processes(settings) && watch_processes(session, &error)))
		return failure(&error);
	return STATUS_OK;
}

void session_deinit(struct session *session)
{
	status_line_erase();
	bd_collector_destroy(session->collector);
	launch_deinit(&session->launch);
	for (size_t i = 0; i < session->watched.count; i++)
		if (i != WATCH_COLLECTOR && i != WATCH_WAKE)
			close_fd(&session->watched.items[i].fd);
	vec_free(&session->watched);
}

/* Readies the memory events for a command that is the target. Returns the library to preload. */
static const char *prepare_command(struct session *session)
{
	struct launch *launch = &session->launch;

	if (!launch->pid || targets_are_given(&session->settings->targets) ||
	    !chosen_events_have_memory(&session->settings->events))
		return "";
	launch_find_program(launch);
	return bd_collector_prepare_exec(session->collector, launch->pid, launch->program) ?: "";
}

int session_start(struct session *session)
{
	struct bd_error error;

	ASSERT(session->collector && !session->started_at);
	if (bd_collector_attach(session->collector, &error))
		return failure(&error);
	if (session->launch.pid)
		launch_close_inherited(session->settings->command_streams);
	privileges_drop(session->settings, session->writes_no_file ? 0 : DUTY_WRITE);
	if (bd_collector_start(session->collector, &error))
		return failure(&error);

	const char *preload = prepare_command(session);

	session->started_at = now_ns();
	if (session->launch.pid && launch_release(&session->launch, preload, &error)) {
		failure(&error);
		return session->launch.status;
	}
	status_line_share_terminal(session->launch.pid != 0);
	return STATUS_OK;
}

/* Ctrl-Z and Ctrl-\ do as they always do, once the terminal is back in order. */
static void take_default_action(struct session *session, int number)
{
	const sigset_t just_this = SIGNAL_SET(number);

	status_line_erase();
	if (session->on_suspend)
		session->on_suspend(session, true);
	raise(number);
	pthread_sigmask(SIG_UNBLOCK, &just_this, NULL);
	pthread_sigmask(SIG_BLOCK, &just_this, NULL);
	if (session->on_suspend)
		session->on_suspend(session, false);
}

/* Reads every pending signal. True if one asks us to stop, and then `request` is the first. */
static bool read_stop_request(struct session *session, struct signalfd_siginfo *request)
{
	struct signalfd_siginfo info;
	bool found = false;

	while (read(session->watched.items[WATCH_SIGNALS].fd, &info, sizeof(info)) ==
	       sizeof(info)) {
		if (info.ssi_signo == SIGTSTP || info.ssi_signo == SIGQUIT) {
			take_default_action(session, (int)info.ssi_signo);
		} else if (info.ssi_signo != SIGCHLD && !found) {
			*request = info;
			found = true;
		}
	}
	return found;
}

static void poll_until(struct pollfd *watched, size_t count, uint64_t until)
{
	uint64_t now = now_ns(), left = until > now ? until - now : 0;
	const struct timespec timeout = {(time_t)(left / NS_PER_S), (long)(left % NS_PER_S)};

	ppoll(watched, count, until == NEVER ? NULL : &timeout, NULL);
}

static bool all_have_exited(struct session *session)
{
	if (session->launch.pid)
		return !launch_is_running(&session->launch);
	for (size_t i = session->watched.count; i-- > WATCH_PROCESSES;) {
		if (session->watched.items[i].revents) {
			close(session->watched.items[i].fd);
			session->watched.items[i] =
				session->watched.items[--session->watched.count];
		}
	}
	return ends_with_processes(session->settings) && session->watched.count == WATCH_PROCESSES;
}

static enum session_end look_for_end(struct session *session, uint64_t deadline)
{
	struct signalfd_siginfo request;
	struct bd_error error;

	if (!session->collector_is_lent && bd_collector_step(session->collector, &error)) {
		failure(&error);
		return SESSION_BROKEN;
	}
	if (read_stop_request(session, &request)) {
		if (request.ssi_signo != SIGINT ||
		    !launch_shares_interrupt(&session->launch, &request))
			session->unshared_signal = (int)request.ssi_signo;
		return SESSION_SIGNALLED;
	}
	if (all_have_exited(session))
		return SESSION_EXITED;
	return now_ns() >= deadline ? SESSION_TIME_UP : SESSION_RUNNING;
}

void session_lend_collector(struct session *session, bool lent)
{
	session->collector_is_lent = lent;
}

bool session_wait(struct session *session, uint64_t until)
{
	uint64_t duration = session->settings->duration_ns;
	uint64_t deadline = duration ? session->started_at + duration : NEVER;
	struct pollfd *watched = session->watched.items;

	watched[WATCH_COLLECTOR].fd =
		session->collector_is_lent ? -1 : bd_collector_fd(session->collector);
	watched[WATCH_WAKE] = (struct pollfd){.fd = session->wake_fd ?: -1, .events = POLLIN};
	while ((session->end = look_for_end(session, deadline)) == SESSION_RUNNING) {
		if (now_ns() >= until || watched[WATCH_WAKE].revents)
			return true;
		poll_until(session->watched.items, session->watched.count, MIN(until, deadline));
	}
	return false;
}

/* A shell starts a background job with SIGINT ignored, and the command has inherited that. */
static int signal_to_pass_on(const struct session *session)
{
	if (session->end == SESSION_TIME_UP)
		return SIGTERM;
	if (!session->unshared_signal)
		return 0;
	return is_ignored(session->unshared_signal) ? SIGTERM : session->unshared_signal;
}

static enum bd_ending ending_of(const struct session *session)
{
	const struct session_settings *settings = session->settings;

	if (session->end == SESSION_TIME_UP)
		return BD_ENDING_CLOCK;
	if (session->end != SESSION_EXITED || !settings->command)
		return BD_ENDING_STOPPED;
	if (!targets_are_given(&settings->targets))
		return BD_ENDING_EXIT;
	/* Any other command beside a target may either give it work or only pass the time. */
	return strcmp(path_base(settings->command[0]), "sleep") == 0 ? BD_ENDING_CLOCK
								     : BD_ENDING_STOPPED;
}

static int stop_collector(const struct session *session, struct bd_error *error)
{
	struct bd_outcome outcome = {.size = sizeof(outcome), .ending = ending_of(session)};

	if (session->end == SESSION_EXITED) {
		outcome.status = session->launch.status;
		outcome.signal = session->launch.signal;
	}
	return bd_collector_stop(session->collector, error)
		       ?: bd_collector_set_outcome(session->collector, &outcome, error);
}

void session_stop(struct session *session)
{
	int number = signal_to_pass_on(session);
	struct bd_error error;

	ASSERT(session->started_at);
	session->stopped_at = now_ns();
	status_line_erase();
	if (stop_collector(session, &error) && session->end != SESSION_BROKEN) {
		failure(&error);
		session->end = SESSION_BROKEN;
	}
	if (number && launch_is_running(&session->launch)) {
		launch_signal(&session->launch, number);
		session->kill_at = now_ns() + GRACE_SECONDS * NS_PER_S;
	}
}

void session_quit(struct session *session)
{
	if (session->end == SESSION_RUNNING)
		session->end = SESSION_TIME_UP;
	session_stop(session);
}

void session_await_command(struct session *session)
{
	session->wake_fd = 0;
	session_lend_collector(session, true);
	while (session_wait(session, NEVER))
		;
	session_stop(session);
}

/* True if the command has ended. */
static bool wait_for_command(struct session *session, uint64_t until, bool interruptible)
{
	struct signalfd_siginfo request;

	while (launch_is_running(&session->launch)) {
		if (now_ns() >= until)
			return false;
		poll_until(&session->watched.items[WATCH_SIGNALS], 1, until);
		if (read_stop_request(session, &request) && interruptible)
			return !launch_is_running(&session->launch);
	}
	return true;
}

void session_linger(struct session *session)
{
	wait_for_command(session, session->stopped_at + LINGER_NS, false);
}

static void reap_command(struct session *session)
{
	const char *name = session->settings->command[0];
	struct signalfd_siginfo stale;

	/* One request often arrives twice: sent to us, and to our process group. */
	read_stop_request(session, &stale);
	if (!launch_is_running(&session->launch))
		return;
	if (!session->kill_at)
		print_notice("waiting for %s to end; Ctrl-C now kills it", name);
	if (wait_for_command(session, session->kill_at ?: NEVER, true))
		return;
	print_warning("%s did not end when asked to, so it was killed", name);
	launch_signal(&session->launch, SIGKILL);
	wait_for_command(session, NEVER, true);
}

int session_finish(struct session *session, int status)
{
	const struct launch *launch = &session->launch;

	if (launch->pid)
		reap_command(session);
	if (status || session->end == SESSION_BROKEN)
		return session_status(session->settings, status ?: STATUS_FAILED);
	/* To be ended when the time is up is what was asked for, and no failure of the command. */
	if (session->end == SESSION_TIME_UP &&
	    (launch->status == STATUS_SIGNAL_BASE + SIGTERM || launch->signal == SIGKILL))
		return STATUS_OK;
	return launch->status;
}
