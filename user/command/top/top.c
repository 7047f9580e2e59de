/* backdraft top: the hottest functions now, on a screen or as plain refreshes. */
#include <locale.h>
#include <sys/eventfd.h>

#include "base/thread.h"
#include "command/common/commands.h"
#include "command/common/message.h"
#include "command/session/live_log.h"
#include "command/top/screen.h"
#include "command/top/text.h"

#define DEFAULT_WINDOW_NS (5 * NS_PER_S)
#define DEFAULT_LIMIT 20
#define FIRST_SCREEN_NS (300 * NS_PER_MS)
#define TICK_NS (250 * NS_PER_MS)
/* A reader that is this far behind would see only the past, so refreshes are skipped. */
#define BACKLOG_MAX MIB

/* A snapshot may wait seconds for names, so a thread takes it while the screen answers keys. */
struct top_fetch {
	pthread_t thread;
	int done_fd;	     /* an eventfd, readable once fetch_finish() will not wait */
	uint64_t started_at; /* 0 while idle */
	struct top_snapshot snapshot;
	struct bd_error error;
};

struct top {
	struct session_settings settings;
	uint64_t interval_ns;
	uint32_t limit;
	bool plain;

	struct session session;
	struct top_fetch fetch;
	uint64_t due; /* the next refresh */
	struct top_view view;
	struct top_screen screen;
	struct live_log log; /* for plain refreshes */
};

static int option_order(const char *text, void *field, struct bd_error *error)
{
	static const char *const names[] = {
		[TOP_BY_SELF] = "self", [TOP_BY_TOTAL] = "total", [TOP_BY_NAME] = "name", NULL};

	return option_choose(text, field, names, "self, total or name", error);
}

static int option_kernel(const char *text, void *field, struct bd_error *error)
{
	bool fold = strcmp(text, "fold") == 0;

	if (!fold && strcmp(text, "show") != 0)
		return fail(error, -EINVAL, "'%s' is not show or fold", text);
	*(enum top_kernel *)field = fold ? TOP_KERNEL_FOLDED : TOP_KERNEL_SHOWN;
	return 0;
}

static const struct cli_option top_options[] = {
	{"window", 0, "DURATION", "how much of the past is shown (default 5s)",
	 OPTION(duration, struct top, settings.collector.window_ns)},
	{"interval", 0, "DURATION", "the time between refreshes (default 1s)",
	 OPTION(duration, struct top, interval_ns)},
	{"sort", 0, "ORDER", "self (the default), total or name",
	 OPTION(order, struct top, view.query.order)},
	{"kernel", 0, "MODE",
	 "show: kernel functions have rows; fold: their time counts for the program's function "
	 "that called (the default for off-cpu, wall and tracepoints)",
	 OPTION(kernel, struct top, view.query.kernel)},
	{"plain", 0, NULL, "print refreshes one after another, as when piped",
	 OPTION(flag, struct top, plain)},
	{"limit", 'n', "COUNT", "the functions in a plain refresh (default 20)",
	 OPTION(count, struct top, limit)},
	{"no-dwarf", 0, NULL, "read symbol tables only: quicker, but no inlined functions",
	 OPTION(flag, struct top, settings.collector.no_dwarf)},
	{0},
};

static void top_deinit(struct top *top)
{
	top_screen_deinit(&top->screen);
	session_deinit(&top->session);
	live_log_deinit(&top->log);
	top_view_deinit(&top->view);
	top_snapshot_deinit(&top->fetch.snapshot);
	close_fd(&top->fetch.done_fd);
	targets_deinit(&top->settings.targets);
}

static int settle(struct top *top)
{
	if (!top->settings.collector.window_ns)
		top->settings.collector.window_ns = MAX(DEFAULT_WINDOW_NS, top->interval_ns);
	return session_settle(&top->settings, "top");
}

static int parse_arguments(struct top *top, int argc, char **argv)
{
	const struct option_group groups[] = {
		{"The table", top_options, top},
		{TARGETS_TITLE, target_options, &top->settings},
		{"Sampling", sampling_options, &top->settings},
		{NULL, run_options, &top->settings},
		{0},
	};
	const struct syntax syntax = {
		.command = "top",
		.usage = "[TARGET] [-e EVENT]... [OPTION]... [-- COMMAND [ARG]...]",
		.about = "Shows the hottest functions now. Enter shows a function's callers, p and "
			 "c filter by process and container, and ? lists the other keys. When "
			 "piped, it prints a plain table at each refresh.",
		.examples = "  sudo backdraft top\n"
			    "  sudo backdraft top --container db -e wall\n"
			    "  sudo backdraft top -p 1234 -d 1m --interval 5s > top.log\n",
		.groups = groups,
		.command_line = &top->settings.command,
	};

	return options_parse(&syntax, &argc, argv) ?: settle(top);
}

static void on_suspend(struct session *session, bool suspending)
{
	struct top *top = container_of(session, struct top, session);

	if (suspending)
		top_screen_suspend(&top->screen);
	else if (!top_screen_read(&top->screen, &top->view))
		top_draw(&top->view);
}

static int prepare_output(struct top *top, struct bd_error *error)
{
	int *streams = top->settings.command_streams;

	top->plain = top->plain || !top_screen_is_possible();
	if (top->plain)
		return live_log_init(&top->log, STDOUT_FILENO, error)
			       ?: top->settings.command ? live_log_relay(&top->log, streams, error)
							: 0;
	setlocale(LC_CTYPE, "");
	return top_screen_init(&top->screen, streams, error);
}

static int open_output(struct top *top, struct bd_error *error)
{
	struct session *session = &top->session;
	int done_fd = top->fetch.done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (done_fd < 0 || (!top->plain && top_screen_watch(&top->screen, done_fd)))
		return fail_errno(error, "cannot make an eventfd");
	session->wake_fd = top->plain ? done_fd : top->screen.fd;
	if (top->plain)
		return live_log_start(&top->log, error);
	session->on_suspend = on_suspend;
	return top_screen_open(&top->screen, error);
}

static int start(struct top *top)
{
	struct bd_error error;
	int status;

	if (prepare_output(top, &error))
		return failure(&error);
	status = session_init(&top->session, &top->settings);
	top->session.writes_no_file = true;
	status = status ?: session_start(&top->session);
	if (status)
		return status;
	top->view.subject = top->session.subject;
	top->due =
		now_ns() + (top->plain ? top->interval_ns : MIN(top->interval_ns, FIRST_SCREEN_NS));
	return open_output(top, &error) ? failure(&error) : STATUS_OK;
}

static int print_refresh(struct top *top)
{
	CLEANUP(writer_deinit) struct writer text = writer_to_memory();
	const struct top_query query = {.order = top->view.query.order,
					.kernel = top->view.query.kernel};
	int err = top_write_refresh(&text, &top->fetch.snapshot, &query, top->limit);

	if (err)
		return err;
	if (!top->plain)
		fwrite(text.buffer.items, 1, text.buffer.count, stdout);
	else if (top->log.backlog < BACKLOG_MAX)
		live_log_add(&top->log, text.buffer.items, text.buffer.count);
	return 0;
}

static void *take_snapshot(void *argument)
{
	struct top *top = argument;
	struct top_fetch *fetch = &top->fetch;
	struct bd_profile *profile;

	top_snapshot_deinit(&fetch->snapshot);
	fetch->error.code = 0;
	if (!bd_collector_snapshot(top->session.collector, &profile, &fetch->error) &&
	    top_snapshot_init(&fetch->snapshot, profile))
		error_format(&fetch->error, -ENOMEM, "out of memory");
	eventfd_write(fetch->done_fd, 1);
	return NULL;
}

/* Borrows the session's collector until fetch_finish(). */
static int fetch_start(struct top *top, struct bd_error *error)
{
	int err = thread_start(&top->fetch.thread, "bd-snapshot", take_snapshot, top);

	if (err)
		return fail(error, err, "cannot start a thread: %s", errno_text(err));
	session_lend_collector(&top->session, true);
	top->fetch.started_at = now_ns();
	return 0;
}

static int fetch_finish(struct top *top, struct bd_error *error)
{
	struct top_fetch *fetch = &top->fetch;

	if (!fetch->started_at)
		return 0;
	pthread_join(fetch->thread, NULL);
	eventfd_read(fetch->done_fd, &(eventfd_t){0});
	session_lend_collector(&top->session, false);
	fetch->started_at = 0;
	if (fetch->error.code)
		*error = fetch->error;
	return fetch->error.code;
}

static int refresh_if_due(struct top *top, struct bd_error *error)
{
	struct top_fetch *fetch = &top->fetch;
	struct top_view *view = &top->view;
	uint64_t now = now_ns();

	view->waiting = fetch->started_at && now - fetch->started_at > 2 * TICK_NS;
	if (poll(&(struct pollfd){.fd = fetch->done_fd, .events = POLLIN}, 1, 0) > 0) {
		view->waiting = false;
		if (fetch_finish(top, error))
			return error->code;
		if (top->plain ? print_refresh(top)
			       : !view->paused && top_view_show(view, &fetch->snapshot))
			return fail_no_memory(error);
	}
	if (fetch->started_at || view->paused || now < top->due)
		return 0;
	top->due = MAX(top->due + top->interval_ns, now + top->interval_ns / 2);
	return fetch_start(top, error);
}

static int watch(struct top *top, struct bd_error *error)
{
	uint64_t until;

	do {
		if (!top->plain && top_screen_read(&top->screen, &top->view))
			return fail_no_memory(error);
		if (top->view.quitting || top->log.error)
			return 0;
		if (refresh_if_due(top, error))
			return error->code;
		if (!top->plain)
			top_draw(&top->view);
		until = now_ns() + TICK_NS;
		if (!top->fetch.started_at && !top->view.paused)
			until = MIN(until, top->due);
	} while (session_wait(&top->session, until));
	return 0;
}

/* A run that ends by itself leaves its last table behind, however short it was. */
static int print_last_refresh(struct top *top, struct bd_error *error)
{
	if (fetch_start(top, error) || fetch_finish(top, error))
		return error->code;
	return print_refresh(top) ? fail_no_memory(error) : 0;
}

static int run(struct top *top)
{
	struct session *session = &top->session;
	struct bd_error error;
	int err = watch(top, &error);
	bool ran_out = session->end == SESSION_EXITED || session->end == SESSION_TIME_UP;

	/* First, since a snapshot may still be waiting for names. */
	if (!top->plain)
		top_screen_close(&top->screen);
	session->on_suspend = NULL;
	err = fetch_finish(top, err ? &(struct bd_error){0} : &error) ?: err;
	session_quit(session);

	int status =
		err || (ran_out && print_last_refresh(top, &error)) ? failure(&error) : STATUS_OK;

	return top->plain ? live_log_finish_session(&top->log, session, status)
			  : session_finish(session, status);
}

int top_main(int argc, char **argv)
{
	CLEANUP(top_deinit)
	struct top top = {.interval_ns = NS_PER_S, .limit = DEFAULT_LIMIT, .fetch.done_fd = -1};
	int status = parse_arguments(&top, argc, argv) ?: start(&top);

	return status ? session_status(&top.settings, status) : run(&top);
}
