/* `backdraft report`: turns a recording or folded stacks into another format, or into text. */
#include "command/report/report.h"

#include "command/common/commands.h"
#include "command/common/message.h"
#include "command/common/outputs.h"
#include "command/common/waiting.h"

/* The default view lists so many wakers, and --wakers so many waiters under each. */
#define WAKERS_SHOWN 5
#define WAITERS_SHOWN 3

struct report {
	struct view_settings view;
	struct input_filter selection;
	struct outputs outputs;
	struct debug_files debug;
	struct input input;
	struct annotator *annotator;
};

static void report_deinit(struct report *report)
{
	annotator_destroy(report->annotator);
	annotate_settings_deinit(&report->view.annotate);
	input_filter_deinit(&report->selection);
	outputs_deinit(&report->outputs);
	debug_files_deinit(&report->debug);
	input_deinit(&report->input);
}

static int option_order(const char *text, void *field, struct bd_error *error)
{
	*(bool *)field = strcmp(text, "total") == 0;
	if (!*(bool *)field && strcmp(text, "self") != 0)
		return fail(error, -EINVAL, "cannot sort by '%s': choose self or total", text);
	return 0;
}

static const struct cli_option view_options[] = {
	{"tree", 0, NULL, "show the call tree", OPTION(flag, struct view_settings, tree)},
	{"callers", 0, "FUNCTION", "show who calls FUNCTION: a name, a glob, or part of one name",
	 OPTION(single_text, struct view_settings, callers)},
	{"timeline", 0, NULL, "show the load over time, and what was hottest when",
	 OPTION(flag, struct view_settings, timeline)},
	{"wakers", 0, NULL, "rank the code that made others wait, and show who waited for it",
	 OPTION(flag, struct view_settings, wakers)},
	{"missing", 0, NULL, "list the build id of every file with unnamed frames",
	 OPTION(flag, struct view_settings, missing)},
	{"sort", 0, "self|total", "the order of the hottest functions (default self)",
	 OPTION(order, struct view_settings, by_total)},
	{"limit", 'n', "COUNT", "how many of them to list (default 25)",
	 OPTION(count, struct view_settings, limit)},
	{"min-percent", 0, "PERCENT", "leave smaller branches out of a tree (default 0.5)",
	 OPTION(percent, struct view_settings, least_percent)},
	{"interval", 0, "DURATION", "the length of each row of the timeline",
	 OPTION(duration, struct view_settings, interval)},
	{0},
};

static int print_wakers(const struct view *view)
{
	int count = waiting_print_blame(view->page, view->frame_names, view->event,
					view->settings->limit, WAITERS_SHOWN);

	if (!count)
		puts("\nNo sample of this event has a waker: record with -e wall --wakers.");
	return count < 0;
}

static int print_summary(const struct view *view)
{
	return report_print_functions(view) ||
	       waiting_print_blame(view->page, view->frame_names, view->event,
				   MIN(view->settings->limit, WAKERS_SHOWN), 0) < 0;
}

static int print_view(struct view *view, const bool *chosen, struct bd_error *error)
{
	const struct view_settings *settings = view->settings;
	int err;

	if (breakdown_init(&view->breakdown, view->frame_names, view->event) ||
	    report_print_event(view) ||
	    waiting_print_idle(view->page, view->input->profile, view->event))
		return fail_no_memory(error);
	if (!view->breakdown.weight || settings->missing)
		return 0;
	if (settings->annotate.function) {
		const struct annotate_request request = {&view->breakdown, chosen, settings->limit};

		return annotate_print(view->annotator, &request, view->page) ? fail_no_memory(error)
									     : 0;
	}
	if (settings->timeline)
		return report_print_timeline(view, error);
	err = settings->tree || settings->callers ? report_print_tree(view, chosen)
	      : settings->wakers		  ? print_wakers(view)
						  : print_summary(view);
	return err ? fail_no_memory(error) : 0;
}

static int count_aux_views(const struct view_settings *view)
{
	return view->aux_threads + view->aux_records + !!view->aux_stream;
}

static int count_views(const struct view_settings *view)
{
	return view->tree + view->timeline + view->missing + view->wakers + !!view->callers +
	       !!view->annotate.function + count_aux_views(view);
}

/* With --debug-dir, every file that still lacks symbols is listed. Other views list none. */
static int print_missing(const struct report *report, const struct page *page,
			 struct bd_error *error)
{
	bool all = report->view.missing || report->debug.options.debug_dirs;
	int count = 0;

	if (all || !count_views(&report->view))
		count = report_print_missing(page, report->input.profile, all);
	if (!count && report->view.missing)
		puts("\nNo file with a build id has unnamed frames.");
	return count < 0 ? fail_no_memory(error) : 0;
}

static int print_text(const struct report *report, struct bd_error *error)
{
	const struct bd_profile *profile = report->input.profile;
	const struct bd_write_options write =
		with_default_roots(&report->outputs.write, BD_GROUP_THREAD_NAME);
	CLEANUP(frame_names_deinit) struct frame_names frame_names = {0};
	const struct page page = page_on(stdout);
	const char *function = report->view.callers ?: report->view.annotate.function;
	AUTO_FREE bool *chosen = NULL;
	int err = 0;

	if (report->view.timeline && !profile->info.start)
		return fail(error, -EINVAL, "%s has no times, so it has no timeline",
			    report->input.name);
	if (frame_names_init_for(&frame_names, profile, &write) ||
	    !(chosen = calloc(frame_names.all.count, sizeof(*chosen))))
		return fail_no_memory(error);
	if (function)
		err = report_choose_functions(&frame_names, function, chosen, error);
	if (err)
		return err;

	report_print_header(&page, &report->input);
	for (size_t event = 0; event < profile->events.count && !err; event++) {
		struct view view = {&page,	  &report->view,  &report->input,
				    &frame_names, .event = event, .annotator = report->annotator};

		err = print_view(&view, chosen, error);
		breakdown_deinit(&view.breakdown);
	}
	return err ?: print_missing(report, &page, error);
}

static int check_settings(struct report *report, int operands)
{
	struct outputs *outputs = &report->outputs;
	int views = count_views(&report->view);
	struct bd_error error;

	if (!operands)
		return usage_error("report",
				   "give the recording to report on, such as profile.bdr");
	if (views > 1)
		return usage_error("report",
				   "give only one of --tree, --callers, --annotate, --timeline, "
				   "--wakers and --missing, or one view of hardware trace");
	if (report->view.interval && !report->view.timeline)
		return usage_error("report", "--interval needs --timeline");
	if (outputs->write.format && !outputs->list.count && outputs_add(outputs, "-", &error))
		return failure(&error);
	vec_for_each(output, &outputs->list) {
		if (views && strcmp(output->path, "-") == 0)
			return usage_error("report",
					   "a text view and a format cannot share standard output");
	}
	return outputs_check(outputs, "report") ?: annotate_check(&report->view.annotate, outputs);
}

int report_main(int argc, char **argv)
{
	CLEANUP(report_deinit) struct report report = {.view = {.limit = 25, .least_percent = 0.5}};
	const struct option_group groups[] = {
		{"Text views", view_options, &report.view},
		{"Source", annotate_options, &report.view.annotate},
		{"Hardware trace", aux_view_options, &report.view},
		{"Filters", span_options, &report.selection},
		{NULL, filter_options, &report.selection},
		{"Outputs", output_options, &report.outputs},
		{"Symbols", debug_file_options, &report.debug},
		{"Agents", agent_options, &report.input.sources.token_file},
		{0},
	};
	const struct syntax syntax = {
		.command = "report",
		.usage = "RECORDING... [OPTION]...",
		.about = "Reads recordings (.bdr) or folded stacks, and merges them into one "
			 "profile. A RECORDING may also be a directory, such as an agent's "
			 "history, or a running agent's address; - is standard input. With no -o "
			 "it shows the hottest functions. It needs no privileges, and none of the "
			 "profiled programs.",
		.examples =
			"backdraft report profile.bdr --timeline\n"
			"backdraft report profile.bdr --from 12s --to 14s --tree\n"
			"backdraft report profile.bdr --annotate parse_header --asm\n"
			"backdraft report profile.bdr --container web -o web.html\n"
			"backdraft report profile.bdr --debug-dir ./symbols -o named.bdr\n"
			"backdraft report /var/lib/backdraft --from -2h --timeline\n"
			"backdraft report node7:7071 node8:7071 --token-file token --from -5m\n",
		.groups = groups,
	};
	struct bd_error error;
	int status = options_parse(&syntax, &argc, argv) ?: check_settings(&report, argc);

	report.input.wants_spikes = report.view.timeline;
	status = status ?: input_find(&report.input, argv, argc, &report.outputs, "report");
	status = status ?: input_load(&report.input, &report.selection, &report.debug);
	status = status
			 ?: annotate_begin(&report.view.annotate, &report.debug,
					   report.input.profile, &report.annotator);
	if (status)
		return status;

	status = outputs_write(&report.outputs, report.input.profile);
	if (report.outputs.list.count && !count_views(&report.view)) {
		input_note_coverage(&report.input);
		return print_missing(&report, NULL, &error) ? failure(&error) : status;
	}
	if (count_aux_views(&report.view))
		return report_print_aux(&report.view, &report.input, &error) ? failure(&error)
									     : status;
	return print_text(&report, &error) ? failure(&error) : status;
}
