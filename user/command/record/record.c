/* backdraft record: samples a command or a target, and writes the profile. */

#include "command/record/record.h"
#include "command/common/commands.h"
#include "command/common/message.h"
#include "command/record/sudo.h"
#include "export/export.h"

#define REDRAW_NS (250 * NS_PER_MS)
#define SAMPLE_LIMIT 2000000

struct record_command {
	struct session_settings settings;
	struct outputs outputs;
	struct debug_files debug;
	struct flight flight;
	struct sudo sudo;
	const char *stats_path;
	bool quiet;

	struct output_file stats_file;
	struct output *stream; /* the recording that is written as samples arrive, or NULL */
	struct session session;
	struct bd_profile *profile;
};

static const struct cli_option record_options[] = {
	{"stats", 0, "FILE", "write the ledger and the profile's quality as JSON",
	 OPTION(single_text, struct record_command, stats_path)},
	{"quiet", 'q', NULL, "show no progress and no summary",
	 OPTION(flag, struct record_command, quiet)},
	{0},
};

static const struct cli_option window_options[] = {
	{"window-size", 0, "SIZE", "keep less of it past this much memory (default 256M)",
	 OPTION(size, struct bd_options, window_bytes)},
	{0},
};

static const struct cli_option naming_options[] = {
	{"no-dwarf", 0, NULL, "read symbol tables only: quicker, but no lines or inlined functions",
	 OPTION(flag, struct bd_options, no_dwarf)},
	{0},
};

static void record_deinit(struct record_command *record)
{
	bd_profile_destroy(record->profile);
	session_deinit(&record->session);
	flight_deinit(&record->flight);
	output_file_deinit(&record->stats_file);
	outputs_deinit(&record->outputs);
	debug_files_deinit(&record->debug);
	targets_deinit(&record->settings.targets);
	sudo_deinit(&record->sudo);
}

/* The last check comes before --sudo, whose collector is not told the command's arguments. */
static int settle(struct record_command *record)
{
	struct session_settings *settings = &record->settings;
	int status;

	if (record->outputs.write.format && !record->outputs.list.count)
		return usage_error("record", "--format needs -o FILE, or -o - for standard output");
	settings->collector.debug_dirs = record->debug.options.debug_dirs;
	status = session_settle(settings, "record") ?: flight_settle(&record->flight, settings);
	status = status ?: output_protect_program(record->stats_path, settings->command, "record");
	vec_for_each(output, &record->outputs.list)
		status =
			status ?: output_protect_program(output->path, settings->command, "record");
	return status;
}

static int parse_arguments(struct record_command *record, int argc, char **argv)
{
	const struct option_group groups[] = {
		{TARGETS_TITLE, target_options, &record->settings},
		{"Sampling", run_options, &record->settings},
		{NULL, sudo_options, &record->sudo},
		{NULL, sampling_options, &record->settings},
		{"Flight recorder", flight_options, &record->flight},
		{NULL, window_options, &record->settings.collector},
		{NULL, trigger_options, &record->flight.triggers},
		{"Outputs", output_options, &record->outputs},
		{NULL, record_options, record},
		{"Names", debug_file_options, &record->debug},
		{NULL, naming_options, &record->settings.collector},
		{0},
	};
	const struct syntax syntax = {
		.command = "record",
		.usage = "[TARGET] [OPTION]... [-- COMMAND [ARG]...]",
		.about = "Samples COMMAND and all that it starts, or else a TARGET, and writes "
			 "profile.html and profile.bdr unless -o says otherwise. With both, the "
			 "command only sets how long the recording lasts. Ctrl-C stops and saves.",
		.examples = "  sudo backdraft record -- make -j8\n"
			    "  backdraft record --sudo -- python train.py\n"
			    "  sudo backdraft record -p \"$(pgrep nginx)\" -d 30s -o nginx.html\n"
			    "  sudo backdraft record -a -d 10s --group-by container,process\n"
			    "  sudo backdraft record --container web --last 30s --trigger oom\n",
		.groups = groups,
		.command_line = &record->settings.command,
	};

	return options_parse(&syntax, &argc, argv) ?: settle(record);
}

static int check_stats_file(struct record_command *record)
{
	struct bd_error error;

	if (output_file_init(&record->stats_file, record->stats_path, &error))
		return failure(&error);
	vec_for_each(output, &record->outputs.list)
		if (output_file_collides(&output->file, &record->stats_file))
			return usage_error("record", "'%s' is given both to -o and to --stats",
					   record->stats_path);
	return STATUS_OK;
}

/* Whether an output lists the samples one by one, and is written only at the end. */
static bool needs_each_sample(const struct record_command *record)
{
	vec_for_each(output, &record->outputs.list) {
		if (output != record->stream && !export_format_named(output->format)->takes_sums)
			return true;
	}
	return false;
}

static int check_outputs(struct record_command *record)
{
	struct outputs *outputs = &record->outputs;
	int status = outputs->list.count ? outputs_check(outputs, "record")
					 : default_outputs_check(outputs, record->quiet);

	if (status)
		return status;
	vec_for_each(output, &outputs->list) {
		/* A window is not known until it is saved, so it cannot be streamed. */
		if (!record->stream && !record->flight.last_ns && output_is_recording(output))
			record->stream = output;
	}
	if (!record->flight.last_ns && !needs_each_sample(record))
		record->settings.collector.sample_limit = SAMPLE_LIMIT;
	return record->stats_path ? check_stats_file(record) : STATUS_OK;
}

static int start(struct record_command *record)
{
	struct output *stream = record->stream;
	struct bd_error error;
	int status = session_init(&record->session, &record->settings)
			     ?: flight_start(&record->flight, record->quiet);

	if (status)
		return status;
	if (stream && (output_file_open(&stream->file, &error) ||
		       bd_collector_record(record->session.collector, stream->file.fd, &error)))
		return failure(&error);
	status = session_start(&record->session);
	if (status || !stream)
		return status;
	/*
	 * Only now, so that a run that cannot start leaves the previous recording alone. If this
	 * fails, the file gets another try at the end, with the other outputs.
	 */
	stream->streamed = output_file_publish(&stream->file, &error) == 0;
	if (!stream->streamed) {
		print_warning("%s", error.message);
		output_file_discard(&stream->file);
	}
	return STATUS_OK;
}

static void show_progress(const struct session *session)
{
	uint64_t duration = session->settings->duration_ns;
	struct bd_stats stats = {.size = sizeof(stats)};
	uint64_t lost;

	if (launch_is_in_background(&session->launch) ||
	    bd_collector_stats(session->collector, &stats)) {
		status_line_erase();
		return;
	}
	lost = stats.samples.overwritten + stats.samples.dropped + stats.samples.hardware_lost;
	status_line_show("backdraft: %s%s%s, %s samples, %s lost (Ctrl-C stops and saves)",
			 show_duration(now_ns() - session->started_at).text, duration ? " of " : "",
			 duration ? show_duration(duration).text : "",
			 show_count(stats.samples.delivered).text,
			 lost ? show_count(lost).text : "none");
}

static void sample(struct record_command *record)
{
	struct session *session = &record->session;
	bool shows_progress = !record->quiet && isatty(STDERR_FILENO);

	if (!record->quiet && !record->settings.command)
		fprintf(stderr, "Recording %s%s...\n", session->subject,
			chosen_events_rate(&record->settings.events,
					   record->settings.collector.frequency)
				.text);
	for (;;) {
		uint64_t redraw_at = shows_progress ? now_ns() + REDRAW_NS : UINT64_MAX;
		uint64_t save_at = flight_due(&record->flight);

		if (!session_wait(session, MIN(redraw_at, save_at)) ||
		    !flight_step(&record->flight))
			break;
		if (shows_progress)
			show_progress(session);
	}
	session_stop(session);
}

static int finish_stream(struct record_command *record)
{
	struct output *stream = record->stream;
	struct bd_error error;
	int err;

	if (!stream || !stream->streamed)
		return STATUS_OK;
	err = bd_collector_finish_recording(record->session.collector, record->profile, &error);
	stream->written = !err;
	if (!err || err == -EPIPE)
		return STATUS_OK;
	output_file_fail(&stream->file, err, &error);
	print_error("%s (what was written before can still be read)", error.message);
	return STATUS_FAILED;
}

static int save(struct record_command *record)
{
	const struct window_report *window = record->flight.last_ns ? &record->flight.report : NULL;
	struct session *session = &record->session;
	struct bd_stats stats = {.size = sizeof(stats)};
	struct bd_error error;
	int status;

	if (!record->quiet)
		status_line_show("backdraft: naming and saving");
	if (flight_snapshot(&record->flight, &record->profile, &error)) {
		finish_stream(record);
		return failure(&error);
	}
	debug_files_apply(&record->debug, record->profile);
	status = finish_stream(record) ?: record->flight.status;
	record->outputs.write.title = record->outputs.write.title ?: session->subject;
	status = outputs_write(&record->outputs, record->profile) ?: status;
	bd_collector_stats(session->collector, &stats);
	status_line_erase();
	if (record->stats_path &&
	    run_stats_save(&record->stats_file, &stats, record->profile, window, &error))
		status = failure(&error);

	session_linger(session);
	if (!record->quiet) {
		summary_print(session, &stats, record->profile, window);
		summary_print_outputs(&record->outputs);
	}
	return status;
}

int record_main(int argc, char **argv)
{
	CLEANUP(record_deinit) struct record_command record = {0};
	int status;

	flight_init(&record.flight, &record.session, &record.outputs, &record.debug);
	status = sudo_init(&record.sudo, &argc, argv) ?: parse_arguments(&record, argc, argv);
	status = status ?: sudo_settle(&record.sudo, &record.settings);
	status = status ?: flight_add_triggers(&record.flight, &record.settings);
	if (status)
		return status;
	/* A FIFO waits for its reader, for any length of time. */
	sudo_begin_waiting(&record.sudo);
	status = check_outputs(&record);
	sudo_end_waiting(&record.sudo);
	status = status ?: start(&record);
	if (status)
		return session_status(&record.settings, status);
	sample(&record);
	status = save(&record);
	flight_await_command(&record.flight);
	return session_finish(&record.session, status);
}
