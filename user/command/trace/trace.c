/* backdraft trace: a live log of events, in order of time. */
#include <malloc.h>

#include "command/common/commands.h"
#include "command/common/message.h"
#include "command/common/outputs.h"
#include "command/session/live_log.h"
#include "command/trace/format.h"

#define TICK_NS (100 * NS_PER_MS)
#define TICKS_PER_TRIM 20
/* No profile is made, so the collector need keep samples only until they are shown. */
#define WINDOW_NS NS_PER_S
#define WINDOW_BYTES (32 * MIB)
/* What may wait for a slow reader. Past it, records are counted until half has been read. */
#define BACKLOG_MAX (8 * MIB)

struct trace_run {
	struct session_settings settings;
	const char *path;
	bool json, stacks, no_stacks, lines, processes, quiet;

	struct output_file file;
	struct live_log log;
	struct session session;
	struct writer line;
	struct trace_clock clock;
	const struct palette *colours;
	uint64_t shown, lost;
	uint64_t unread, unread_until; /* dropped records that no line has reported yet */
};

static const struct cli_option trace_options[] = {
	{"json", 0, NULL, "write one JSON object a line", OPTION(flag, struct trace_run, json)},
	{"stacks", 'g', NULL, "show the stack of each event of -e (the default with --json)",
	 OPTION(flag, struct trace_run, stacks)},
	{"no-stacks", 0, NULL, "take no stacks, which is cheaper",
	 OPTION(flag, struct trace_run, no_stacks)},
	{"lines", 0, NULL,
	 "add source lines and inlined functions to stacks, which delays the first",
	 OPTION(flag, struct trace_run, lines)},
	{"processes", 0, NULL, "show fork, exec, mmap and exit beside the events of -e",
	 OPTION(flag, struct trace_run, processes)},
	{"output", 'o', "FILE", "write the log there, and leave the command's output alone",
	 OPTION(single_text, struct trace_run, path)},
	{"quiet", 'q', NULL, "say nothing at the start and the end",
	 OPTION(flag, struct trace_run, quiet)},
	{0},
};

static void trace_deinit(struct trace_run *trace)
{
	session_deinit(&trace->session);
	live_log_deinit(&trace->log);
	output_file_deinit(&trace->file);
	writer_deinit(&trace->line);
	targets_deinit(&trace->settings.targets);
}

static void send_line(struct trace_run *trace)
{
	if (trace->line.error)
		trace->log.error = trace->line.error;
	else
		live_log_add(&trace->log, trace->line.buffer.items, trace->line.buffer.count);
	trace->line.buffer.count = 0;
}

static void show(struct trace_run *trace, const struct bd_occurrence *occurrence)
{
	if (trace->json)
		trace_format_json(&trace->line, occurrence);
	else
		trace_format_text(&trace->line, occurrence, &trace->clock, trace->colours);
	send_line(trace);
}

static void show_unread(struct trace_run *trace)
{
	const struct bd_field fields[] = {
		{.name = "cause", .kind = BD_FIELD_TEXT, .text = "unread"},
		{.name = "count", .kind = BD_FIELD_UNSIGNED, .number = trace->unread},
	};

	if (!trace->unread)
		return;
	show(trace, &(struct bd_occurrence){.kind = BD_OCCURRENCE_LOSS,
					    .event = "lost",
					    .time = trace->unread_until,
					    .comm = "",
					    .container = "",
					    .fields = fields,
					    .field_count = ARRAY_SIZE(fields)});
	trace->unread = 0;
}

static bool reader_keeps_up(struct trace_run *trace)
{
	if (trace->log.backlog > (trace->unread ? BACKLOG_MAX / 2 : BACKLOG_MAX))
		return false;
	show_unread(trace);
	return true;
}

static uint64_t count_of_loss(const struct bd_occurrence *loss)
{
	for (size_t i = 0; i < loss->field_count; i++)
		if (strcmp(loss->fields[i].name, "count") == 0)
			return loss->fields[i].number;
	return 0;
}

static void on_occurrence(void *context, const struct bd_occurrence *occurrence)
{
	struct trace_run *trace = context;
	bool is_loss = occurrence->kind == BD_OCCURRENCE_LOSS;
	uint64_t records = is_loss ? count_of_loss(occurrence) : 1;

	/* A loss is shown with its own cause while memory allows. It is always counted. */
	if (reader_keeps_up(trace) || (is_loss && trace->log.backlog < 2 * BACKLOG_MAX)) {
		show(trace, occurrence);
		*(is_loss ? &trace->lost : &trace->shown) += records;
	} else {
		trace->unread += records;
		trace->lost += records;
	}
	trace->unread_until = occurrence->time;
}

static int settle(struct trace_run *trace)
{
	struct session_settings *settings = &trace->settings;
	struct bd_event *common = &settings->events.common;
	bool has_events = settings->events.count;

	if (trace->stacks && trace->no_stacks)
		return usage_error("trace", "--stacks and --no-stacks contradict each other");
	if (!has_events && (trace->stacks || trace->lines))
		return usage_error("trace", "only the events of -e have stacks: add one, such as "
					    "-e sched:sched_process_exec");
	if (!has_events && (common->period || common->frequency))
		return usage_error("trace", "-F and -c set the rate of -e, and none is given");
	common->live = true;
	common->no_stack = trace->no_stacks || !(trace->stacks || trace->lines || trace->json);
	/* The log is in order, so all of it would wait while a program's DWARF is indexed. */
	settings->collector.no_dwarf = !trace->lines;
	settings->collector.live_processes = trace->processes || !has_events;
	settings->collector.window_ns = WINDOW_NS;
	settings->collector.window_bytes = WINDOW_BYTES;
	settings->collector.on_occurrence = on_occurrence;
	settings->collector.context = trace;
	return session_settle(settings, "trace")
		       ?: output_protect_program(trace->path, settings->command, "trace");
}

static int parse_arguments(struct trace_run *trace, int argc, char **argv)
{
	const struct option_group groups[] = {
		{"The log", trace_options, trace},
		{TARGETS_TITLE, target_options, &trace->settings},
		{"Events", sampling_options, &trace->settings},
		{NULL, run_options, &trace->settings},
		{0},
	};
	const struct syntax syntax = {
		.command = "trace",
		.usage = "[TARGET] [-e EVENT]... [OPTION]... [-- COMMAND [ARG]...]",
		.about = "Logs events as they happen, in order of time. Without -e they are "
			 "fork, exec, mmap and exit. Whatever is lost gets a line that says so.",
		.examples =
			"  sudo backdraft trace -- make\n"
			"  sudo backdraft trace -p 1234 -e uprobe:./server:reload -g\n"
			"  sudo backdraft trace --container db -e signal:signal_deliver --json\n",
		.groups = groups,
		.command_line = &trace->settings.command,
	};

	return options_parse(&syntax, &argc, argv) ?: settle(trace);
}

static int start(struct trace_run *trace)
{
	struct session_settings *settings = &trace->settings;
	struct bd_error error;
	int status;

	if (output_file_init(&trace->file, trace->path ?: "-", &error) ||
	    output_file_open(&trace->file, &error) ||
	    live_log_init(&trace->log, trace->file.fd, &error) ||
	    (settings->command && live_log_relay(&trace->log, settings->command_streams, &error)))
		return failure(&error);
	trace->colours = terminal_palette(trace->file.fd);
	trace_clock_adjust(&trace->clock);
	status = session_init(&trace->session, settings);
	if (status)
		return status;
	trace->session.writes_no_file = trace->file.in_place;
	if (trace->log.is_terminal && !trace->json) {
		trace_format_heading(&trace->line, trace->colours);
		send_line(trace);
	}
	status = session_start(&trace->session);
	if (status)
		return status;
	if (!trace->quiet && !settings->command)
		fprintf(stderr, "Tracing %s...\n", trace->session.subject);
	if (output_file_publish(&trace->file, &error) || live_log_start(&trace->log, &error))
		return failure(&error);
	return STATUS_OK;
}

static int follow(struct trace_run *trace)
{
	struct session *session = &trace->session;

	for (uint64_t tick = 1; !trace->log.error && session_wait(session, now_ns() + TICK_NS);
	     tick++) {
		/* Or the backlog of one burst would stay with us for days. */
		if (tick % TICKS_PER_TRIM == 0)
			malloc_trim(0);
		trace_clock_adjust(&trace->clock);
		reader_keeps_up(trace);
	}
	session_quit(session);
	show_unread(trace);
	return live_log_finish_session(&trace->log, session, STATUS_OK);
}

int trace_main(int argc, char **argv)
{
	CLEANUP(trace_deinit) struct trace_run trace = {.line = writer_to_memory()};
	int status = parse_arguments(&trace, argc, argv) ?: start(&trace);

	if (status)
		return session_status(&trace.settings, status);
	status = follow(&trace);
	if (!trace.quiet && !trace.log.error && !trace.log.backlog)
		fprintf(stderr, "%s event%s, %s lost\n", show_count(trace.shown).text,
			trace.shown == 1 ? "" : "s",
			trace.lost ? show_count(trace.lost).text : "none");
	return status;
}
