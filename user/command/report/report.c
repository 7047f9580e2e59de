/* `backdraft report`: turns a profile into another format, or into text or JSON. */
#include "command/report/report.h"

#include "command/common/commands.h"
#include "command/common/message.h"
#include "command/common/outputs.h"
#include "command/common/waiting.h"
#include "command/input/functions.h"
#include "command/input/stack_filter.h"
#include "command/report/json.h"

/* The default view lists so many wakers, and --wakers so many waiters under each. */
#define WAKERS_SHOWN 5
#define WAITERS_SHOWN 3
/* The defaults of --limit. The first keeps the default view near 2 KB. */
#define SUMMARY_LIMIT 10
#define LIMIT 25

struct report {
	struct view_settings view;
	int view_count;
	const char *view_name;
	struct input_filter selection;
	struct stack_filter stacks;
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
	stack_filter_deinit(&report->stacks);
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
	{"callees", 0, "FUNCTION", "show what FUNCTION calls",
	 OPTION(single_text, struct view_settings, callees)},
	{"timeline", 0, NULL, "show the load over time, and what was hottest when",
	 OPTION(flag, struct view_settings, timeline)},
	{"wakers", 0, NULL, "rank the code that made others wait, and show who waited for it",
	 OPTION(flag, struct view_settings, wakers)},
	{"missing", 0, NULL, "list the build id of every file with unnamed frames",
	 OPTION(flag, struct view_settings, missing)},
	{"json", 0, NULL, "print the view as JSON", OPTION(flag, struct view_settings, json)},
	{"sort", 0, "self|total", "the order of the hottest functions (default self)",
	 OPTION(order, struct view_settings, by_total)},
	{"limit", 'n', "COUNT",
	 "how many of them to list (default 10; 25 with --sort total or --json)",
	 OPTION(count, struct view_settings, limit)},
	{"min-percent", 0, "PERCENT", "leave smaller branches out of a tree (default 0.5)",
	 OPTION(percent, struct view_settings, least_percent)},
	{"interval", 0, "DURATION", "the length of each row of the timeline",
	 OPTION(duration, struct view_settings, interval)},
	{0},
};

static int count_aux_views(const struct view_settings *view)
{
	return view->aux_threads + view->aux_records + !!view->aux_stream;
}

/* Those that were asked for. `name` gets one's option, or "summary" if there is none. */
static int count_views(const struct view_settings *view, const char **name)
{
	const struct {
		const char *name;
		bool is_chosen;
	} views[] = {
		{"tree", view->tree},
		{"callers", view->callers},
		{"callees", view->callees},
		{"timeline", view->timeline},
		{"wakers", view->wakers},
		{"missing", view->missing},
		{"annotate", view->annotate.function},
	};
	int count = count_aux_views(view);

	*name = "summary";
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		count += views[i].is_chosen;
		*name = views[i].is_chosen ? views[i].name : *name;
	}
	return count;
}

static int print_wakers(const struct view *view)
{
	if (view->json)
		return report_json_add(view, report_json_wakers(view, view->settings->limit));

	int count = waiting_print_blame(view->page, view->frame_names, view->event,
					view->settings->limit, WAITERS_SHOWN);

	if (!count)
		puts("\nNo sample of this event has a waker: record with -e wall --wakers.");
	return count < 0;
}

static int print_summary(const struct view *view)
{
	if (report_print_functions(view) || report_print_paths(view))
		return -ENOMEM;
	if (view->json)
		return view->frame_names->has_waits ? print_wakers(view) : 0;
	return waiting_print_blame(view->page, view->frame_names, view->event,
				   MIN(view->settings->limit, WAKERS_SHOWN), 0) < 0;
}

static int print_annotation(const struct view *view, const bool *chosen)
{
	const struct annotate_request request = {&view->breakdown, chosen, view->settings->limit};

	if (view->json)
		return report_json_add(view, json_pack("{so}", "functions",
						       annotate_json(view->annotator, &request)));
	return annotate_print(view->annotator, &request, view->page);
}

/* `events` is the document's list, or NULL for text. */
static int begin_view(struct view *view, json_t *events)
{
	if (breakdown_init(&view->breakdown, view->frame_names, view->event))
		return -ENOMEM;
	if (!events)
		return report_print_event(view)
			       ?: waiting_print_idle(view->page, view->input->profile, view->event);
	view->json = report_json_event(view);
	return json_array_append_new(events, view->json);
}

static int print_view(struct view *view, json_t *events, const bool *chosen, struct bd_error *error)
{
	const struct view_settings *settings = view->settings;
	int err;

	if (begin_view(view, events))
		return fail_no_memory(error);
	if ((!view->breakdown.weight && !events) || settings->missing)
		return 0;
	if (settings->timeline)
		return report_print_timeline(view, error);
	if (settings->annotate.function)
		err = print_annotation(view, chosen);
	else if (settings->tree || settings->callers || settings->callees)
		err = report_print_tree(view, chosen);
	else
		err = settings->wakers ? print_wakers(view) : print_summary(view);
	return err ? fail_no_memory(error) : 0;
}

/* With --debug-dir, every file that still lacks symbols is listed. Other views list none. */
static bool lists_missing(const struct report *report)
{
	return report->view.missing || report->debug.options.debug_dirs || !report->view_count;
}

static int print_missing(const struct report *report, const struct page *page,
			 struct bd_error *error)
{
	bool all = report->view.missing || report->debug.options.debug_dirs;
	int count =
		lists_missing(report) ? report_print_missing(page, report->input.profile, all) : 0;

	if (!count && report->view.missing)
		puts("\nNo file with a build id has unnamed frames.");
	return count < 0 ? fail_no_memory(error) : 0;
}

static int print_views(const struct report *report, struct bd_error *error)
{
	const struct view_settings *settings = &report->view;
	const struct bd_profile *profile = report->input.profile;
	const struct bd_write_options write =
		with_default_roots(&report->outputs.write, BD_GROUP_THREAD_NAME);
	CLEANUP(frame_names_deinit) struct frame_names frame_names = {0};
	const struct page page = page_on(stdout);
	const char *function = settings->callers ?: settings->callees ?: settings->annotate.function;
	json_auto_t *json = NULL;
	AUTO_FREE bool *chosen = NULL;
	int err = 0;

	if (settings->timeline && !profile->info.start)
		return fail(error, -EINVAL, "%s has no times, so it has no timeline",
			    report->input.name);
	if (frame_names_init_for(&frame_names, profile, &write) ||
	    !(chosen = calloc(frame_names.all.count, sizeof(*chosen))) ||
	    (settings->json && !(json = report_json_input(&report->input, report->view_name))))
		return fail_no_memory(error);
	if (function)
		err = choose_functions(&frame_names, 1, function, &chosen, error);
	if (err)
		return err;

	if (!json)
		report_print_header(&page, &report->input);
	for (size_t event = 0; event < profile->events.count && !err; event++) {
		struct view view = {&page,	  settings,	  &report->input,
				    &frame_names, .event = event, .annotator = report->annotator};

		err = print_view(&view, json_object_get(json, "events"), chosen, error);
		breakdown_deinit(&view.breakdown);
	}
	if (err || !json)
		return err ?: print_missing(report, &page, error);
	if (lists_missing(report))
		json = report_json_join(json, report_json_missing(profile));
	return report_json_print(json, error);
}

static int check_settings(struct report *report, int operands)
{
	struct outputs *outputs = &report->outputs;
	struct view_settings *view = &report->view;
	int views = report->view_count = count_views(view, &report->view_name);
	struct bd_error error;

	if (!operands)
		return usage_error("report",
				   "give the recording to report on, such as profile.bdr");
	if (views > 1)
		return usage_error(
			"report",
			"give only one of --tree, --callers, --callees, --annotate, --timeline, "
			"--wakers and --missing, or one view of hardware trace");
	if (view->json && view->aux_stream)
		return usage_error("report",
				   "--aux-extract writes bytes, so --json does not apply");
	if (!view->limit)
		view->limit = views || view->json || view->by_total ? LIMIT : SUMMARY_LIMIT;
	if (report->view.interval && !report->view.timeline)
		return usage_error("report", "--interval needs --timeline");
	if (outputs->write.format && !outputs->list.count && outputs_add(outputs, "-", &error))
		return failure(&error);
	vec_for_each(output, &outputs->list) {
		if ((views || view->json) && strcmp(output->path, "-") == 0)
			return usage_error("report",
					   "a text view and a format cannot share standard output");
	}
	return outputs_check(outputs, "report") ?: annotate_check(&report->view.annotate, outputs);
}

int report_main(int argc, char **argv)
{
	CLEANUP(report_deinit) struct report report = {.view = {.least_percent = 0.5}};
	const struct option_group groups[] = {
		{"Text views", view_options, &report.view},
		{"Source", annotate_options, &report.view.annotate},
		{"Hardware trace", aux_view_options, &report.view},
		{"Filters", span_options, &report.selection},
		{NULL, filter_options, &report.selection},
		{NULL, stack_filter_options, &report.stacks},
		{"Outputs", output_options, &report.outputs},
		{"Symbols", debug_file_options, &report.debug},
		{"Agents", agent_options, &report.input.sources.token_file},
		{0},
	};
	const struct syntax syntax = {
		.command = "report",
		.usage = "RECORDING... [OPTION]...",
		.about = "Reads recordings (.bdr), pprof, the text of perf script or folded "
			 "stacks, and merges them into one "
			 "profile. A RECORDING may also be a directory, such as an agent's "
			 "history, or a running agent's address; - is standard input. With no -o "
			 "it shows the hottest functions and paths. It needs no privileges, and "
			 "none of the "
			 "profiled programs.",
		.examples =
			"backdraft report profile.bdr --timeline\n"
			"backdraft report profile.bdr --from 12s --to 14s --tree\n"
			"backdraft report profile.bdr --annotate parse_header --asm\n"
			"backdraft report profile.bdr --focus parse --fold-kernel --json\n"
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
	status = status ?: stack_filter_apply(&report.stacks, (struct input *[]){&report.input}, 1);
	status = status
			 ?: annotate_begin(&report.view.annotate, &report.debug,
					   report.input.profile, &report.annotator);
	if (status)
		return status;

	status = outputs_write(&report.outputs, report.input.profile);
	if (report.outputs.list.count && !report.view_count && !report.view.json) {
		input_note_coverage(&report.input);
		return print_missing(&report, NULL, &error) ? failure(&error) : status;
	}
	if (count_aux_views(&report.view))
		return report_print_aux(&report.view, &report.input, &error) ? failure(&error)
									     : status;
	return print_views(&report, &error) ? failure(&error) : status;
}
