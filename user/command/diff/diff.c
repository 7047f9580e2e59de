/* `backdraft diff`: compares two profiles, and can fail a build on a regression. */
#include "command/diff/diff.h"

#include "command/common/commands.h"
#include "command/common/message.h"
#include "command/common/outputs.h"
#include "command/diff/sides.h"
#include "command/input/stack_filter.h"
#include "export/diff_graph.h"

enum {
	STATUS_REGRESSION = 3,
	STATUS_UNDECIDED = 4,
};

struct diff_run {
	struct diff_result comparison;
	struct diff_options options;
	struct input_filter selection;
	struct stack_filter stacks;
	struct side_options before, after;
	const char *token_file;
	struct debug_files debug;
	const char *const *paths;
	struct outputs outputs;
	double run_variation; /* in percent */
	bool json;
};

static void command_deinit(struct diff_run *command)
{
	input_deinit(&command->comparison.before);
	input_deinit(&command->comparison.after);
	diff_deinit(&command->comparison.diff);
	vec_free(&command->comparison.functions);
	input_filter_deinit(&command->selection);
	stack_filter_deinit(&command->stacks);
	side_options_deinit(&command->before);
	side_options_deinit(&command->after);
	debug_files_deinit(&command->debug);
	option_list_free(command->paths);
	outputs_deinit(&command->outputs);
}

static int option_roots(const char *text, void *field, struct bd_error *error)
{
	struct diff_run *command = field;
	const struct bd_write_options *write = &command->outputs.write;

	if (option_groups(text, &command->outputs, error) ||
	    write->group & (BD_GROUP_PROCESS | BD_GROUP_THREAD))
		return fail(error, -EINVAL,
			    "cannot match two runs by '%s': choose container, comm or label:KEY, "
			    "or join them by commas",
			    text);
	command->options.group = write->group;
	command->options.group_labels = write->group_labels;
	return 0;
}

static int option_basis(const char *text, void *field, struct bd_error *error)
{
	if (strcmp(text, "run") == 0)
		*(enum diff_basis *)field = DIFF_PER_RUN;
	else if (strcmp(text, "second") == 0)
		*(enum diff_basis *)field = DIFF_PER_SECOND;
	else
		return fail(error, -EINVAL, "cannot compare per '%s': choose run or second", text);
	return 0;
}

static const struct cli_option compare_options[] = {
	{"per", 0, "run|second",
	 "compare totals, or amounts per second (default: totals of commands, and per second what "
	 "a clock ended)",
	 OPTION(basis, struct diff_run, options.basis)},
	{"normalize", 0, NULL, "compare shares of each profile, and not absolute time",
	 OPTION(flag, struct diff_run, options.normalize)},
	{"max-regression", 0, "PERCENT",
	 "exit with 3 if the total grew by more (with --normalize: any function, by more of the "
	 "total), and with 4 if that cannot be told",
	 OPTION(percent, struct diff_run, comparison.max_regression)},
	{"run-variation", 0, "PERCENT",
	 "how much two like runs differ on this machine, as a standard deviation (default 3)",
	 OPTION(percent, struct diff_run, run_variation)},
	{"no-inline", 0, NULL, "leave inlined functions out",
	 OPTION(flag, struct diff_run, options.no_inline)},
	{0},
};

static const struct cli_option show_options[] = {
	{"output", 'o', "FILE",
	 "also draw a differential flame graph: .html or .svg; may be repeated",
	 OPTION(text_list, struct diff_run, paths)},
	{"format", 0, "html|svg", "use this format whatever the ending",
	 OPTION(single_text, struct diff_run, outputs.write.format)},
	{"title", 0, "TEXT", "the graph's title",
	 OPTION(text, struct diff_run, outputs.write.title)},
	{"group-by", 0, "LEVELS",
	 "the graph's roots: any of label:KEY, container and comm, joined by commas", option_roots,
	 0},
	{"json", 0, NULL, "print JSON in place of the table", OPTION(flag, struct diff_run, json)},
	{"limit", 'n', "COUNT", "how many functions to list in each part (default 15)",
	 OPTION(count, struct diff_run, comparison.limit)},
	{0},
};

static bool takes_stdout(const struct diff_run *command)
{
	option_list_for_each(path, command->paths) {
		if (strcmp(*path, "-") == 0 || strcmp(*path, "/dev/stdout") == 0)
			return true;
	}
	return false;
}

static int add_output(struct outputs *outputs, const char *path)
{
	const char *format = outputs->write.format ?: bd_format_for_path(path) ?: "";

	if (strcmp(format, "html") != 0 && strcmp(format, "svg") != 0)
		return usage_error(
			"diff",
			"cannot draw a comparison as '%s': choose .html or .svg, or print --json",
			outputs->write.format ?: path);
	return outputs_add(outputs, path, NULL) ? failure_no_memory() : STATUS_OK;
}

/* The operands are BEFORE AFTER, BEFORE... vs AFTER..., or one source for both sides. */
static int find_inputs(struct diff_run *command, int argc, char **argv)
{
	int before = 1, after = argc > 1, from_stdin = 0;

	for (int i = 0; i < argc; i++) {
		from_stdin += strcmp(argv[i], "-") == 0;
		if (i && i < argc - 1 && strcmp(argv[i], "vs") == 0) {
			before = i;
			after = i + 1;
		}
	}
	if (!argc || (argc > 2 && after == 1) ||
	    (argc == 1 && !input_filter_is_given(&command->before.own) &&
	     !input_filter_is_given(&command->after.own)))
		return usage_error("diff",
				   "give two recordings: the one before, and the one after; or "
				   "several as BEFORE... vs AFTER...; or one, and options such as "
				   "--before-to and --after-from");
	if (from_stdin > (argc > 1))
		return usage_error("diff", "only one of the two can be standard input");
	return input_find(&command->comparison.before, argv, before, &command->outputs, "diff")
		       ?: input_find(&command->comparison.after, argv + after, argc - after,
				     &command->outputs, "diff");
}

static int load_side(const struct diff_run *command, struct side_options *side, struct input *input)
{
	const struct input_filter selection =
		input_filter_complete(&side->own, &command->selection);

	input->sources.token_file = command->token_file;

	int status = input_load(input, &selection, &command->debug);

	input->name = side_options_name(side, input->name);
	return status;
}

static int check_settings(struct diff_run *command, int argc, char **argv)
{
	struct outputs *outputs = &command->outputs;
	int status = STATUS_OK;

	if (command->options.normalize && command->options.basis)
		return usage_error("diff", "--normalize compares shares, so --per does not apply");
	if (command->json && takes_stdout(command))
		return usage_error("diff", "--json and a graph cannot share standard output");
	option_list_for_each(path, command->paths)
		status = status ?: add_output(outputs, *path);
	return status ?: find_inputs(command, argc, argv) ?: outputs_check(outputs, "diff");
}

static const char *event_name(const struct input *input, size_t event)
{
	return profile_string(input->profile, input->profile->events.items[event].name);
}

/* Folded stacks do not say what they count. */
static bool is_anonymous(const struct input *input)
{
	return !input->whole.start && strcmp(event_name(input, 0), "samples") == 0;
}

/* The first event that both have. */
static int choose_events(struct diff_run *command, struct bd_error *error)
{
	const struct input *before = &command->comparison.before,
			   *after = &command->comparison.after;
	size_t counts[] = {before->profile->events.count, after->profile->events.count};

	if (!counts[0] || !counts[1])
		return fail(error, -ENODATA, "%s holds no events",
			    counts[0] ? after->name : before->name);
	if (sides_choose_event(before->profile, after->profile, &command->options)) {
		if (counts[0] > 1 || counts[1] > 1)
			print_notice("comparing %s; --event chooses another",
				     event_name(before, command->options.before_event));
		return 0;
	}
	if (counts[0] == 1 && counts[1] == 1 && command->options.normalize)
		return 0;
	if ((is_anonymous(before) && after->whole.start) ||
	    (is_anonymous(after) && before->whole.start)) {
		if (!command->options.normalize)
			print_notice("folded stacks have no rate: taking both to be sampled alike");
		return 0;
	}
	return fail(error, -EINVAL,
		    "%s counts %s, but %s counts %s: only their shares compare, with --normalize",
		    before->name, event_name(before, 0), after->name, event_name(after, 0));
}

int diff_compare_self(const void *left, const void *right)
{
	const struct diff_function *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(fabs(b->self.after - b->self.before), fabs(a->self.after - a->self.before))
		       ?: COMPARE(b->self.after, a->self.after) ?: COMPARE(a, b);
}

static int compare(struct diff_run *command, struct bd_error *error)
{
	struct diff_result *comparison = &command->comparison;
	int err;

	command->options.run_variation = command->run_variation / 100;
	err = choose_events(command, error)
		      ?: diff_init(&comparison->diff, comparison->before.profile,
				   comparison->after.profile, &command->options, error);
	if (err)
		return err;
	vec_for_each(function, &comparison->diff.functions) {
		bool has_self = function->self.before || function->self.after;
		bool is_sampled = function->total.before || function->total.after;

		if ((has_self || (is_sampled && function->kind < NAME_TRUNCATED)) &&
		    vec_push(&comparison->functions, function))
			return fail_no_memory(error);
	}
	vec_sort(&comparison->functions, diff_compare_self);
	if (comparison->max_regression >= 0)
		comparison->gate = gate_judge(&comparison->diff, comparison->max_regression / 100);
	return 0;
}

static int draw(const struct diff_run *command, struct output *output, struct bd_error *error)
{
	const struct diff_result *comparison = &command->comparison;
	CLEANUP(writer_deinit) struct writer out = writer_to_memory();
	char text[STRING_MAX], title[STRING_MAX];
	const char *chosen = command->outputs.write.title ?: text;
	int err;

	snprintf(text, sizeof(text), "%s to %s", path_base(comparison->before.name),
		 path_base(comparison->after.name));
	text_clean(title, sizeof(title), chosen, strlen(chosen));
	if (strcmp(output->format, "svg") == 0)
		err = diff_graph_svg(&comparison->diff, title, &out, error);
	else
		err = diff_graph_html(&comparison->diff, title, NULL, &out, error);
	if (!err && writer_flush(&out))
		return fail_no_memory(error);
	return err ?: output_file_save(&output->file, out.buffer.items, out.buffer.count, error);
}

static void explain_undecided(const struct diff_result *comparison, const char *finding)
{
	const struct diff *diff = &comparison->diff;
	const struct gate *gate = &comparison->gate;
	const char *culprit =
		gate->culprit == &diff->before ? comparison->before.name : comparison->after.name;

	if (gate->verdict == VERDICT_WITHIN_NOISE)
		print_error("cannot tell: %s, but like runs may differ by as much; raise the "
			    "limit, or on a steady machine lower --run-variation",
			    finding);
	else if (gate->verdict == VERDICT_INCOMPLETE)
		print_error("cannot tell: %s, but %s %s", finding, culprit,
			    gate->culprit->uncertainty ?: DIFF_LOST_REASON);
	else if (gate->verdict == VERDICT_COMMAND_FAILED)
		print_error("cannot pass: the command in %s %s", culprit,
			    gate->culprit->failure.text);
	else if (gate->verdict == VERDICT_NOT_COMPARABLE)
		print_error("cannot tell: %s", gate->reason);
	else
		print_error("too few samples to tell (%s before, %s after): record for longer, or "
			    "raise -F",
			    show_count(diff->before.samples).text,
			    show_count(diff->after.samples).text);
}

static int announce_verdict(const struct diff_result *comparison)
{
	const struct diff *diff = &comparison->diff;
	const struct gate *gate = &comparison->gate;
	char finding[512];

	snprintf(finding, sizeof(finding), "%.200s changed by %+.1f%%%s (noise %.1f%%, limit %g%%)",
		 gate->function	    ? diff_name(diff, gate->function)
		 : diff->normalized ? "no share"
				    : "the total",
		 100 * gate->growth,
		 diff->normalized		  ? " of the total"
		 : diff->basis == DIFF_PER_SECOND ? " per second"
						  : "",
		 100 * gate->margin, comparison->max_regression);
	fflush(stdout);
	if (gate->verdict == VERDICT_PASS) {
		print_notice("passed: %s", finding);
		return STATUS_OK;
	}
	if (gate->verdict == VERDICT_REGRESSION) {
		print_error("regression: %s", finding);
		return STATUS_REGRESSION;
	}
	explain_undecided(comparison, finding);
	return STATUS_UNDECIDED;
}

static int show(struct diff_run *command)
{
	struct diff_result *comparison = &command->comparison;
	struct bd_error error;
	int status = STATUS_OK;

	vec_for_each(output, &command->outputs.list) {
		if (draw(command, output, &error))
			status = failure(&error);
	}
	if (command->json && diff_print_json(comparison))
		status = failure_no_memory();
	if (!command->json && !takes_stdout(command))
		diff_print_table(comparison);
	return (comparison->max_regression >= 0 ? announce_verdict(comparison) : STATUS_OK)
		       ?: status;
}

int diff_main(int argc, char **argv)
{
	CLEANUP(command_deinit)
	struct diff_run command = {.comparison = {.limit = 15, .max_regression = -1},
				   .run_variation = RUN_VARIATION_PERCENT};
	const struct option_group groups[] = {
		{"Comparing", compare_options, &command},
		{"Outputs", show_options, &command},
		{"Filters, for both", span_options, &command.selection},
		{NULL, filter_options, &command.selection},
		{NULL, stack_filter_options, &command.stacks},
		{"Filters for one side, each in place of the same one for both",
		 command.before.options, &command.before.own},
		{NULL, command.after.options, &command.after.own},
		{"Symbols", debug_file_options, &command.debug},
		{"Agents", agent_options, &command.token_file},
		{0},
	};
	const struct syntax syntax = {
		.command = "diff",
		.usage = "BEFORE AFTER [OPTION]...",
		.about = "Compares two recordings, or other tools' profiles, and lists the "
			 "functions that "
			 "grew and shrank. Changes that chance would explain are listed apart. A "
			 "side may also be a directory or an agent's address. Write BEFORE... vs "
			 "AFTER... to merge several into each side. If you give only one, it "
			 "serves for both sides, and their filters tell them apart.",
		.examples = "backdraft diff old.bdr new.bdr -o diff.html\n"
			    "backdraft diff main.bdr branch.bdr --max-regression 10\n"
			    "backdraft diff old/*.bdr vs new/*.bdr\n"
			    "backdraft diff localhost:7071 --before-pod web-1 --after-pod web-2 "
			    "--from -5m\n",
		.groups = groups,
	};
	struct diff_result *comparison = &command.comparison;
	struct bd_error error;
	int status;

	side_options_init(&command.before, "before");
	side_options_init(&command.after, "after");
	status = options_parse(&syntax, &argc, argv) ?: check_settings(&command, argc, argv)
			 ?: load_side(&command, &command.before, &comparison->before)
			 ?: load_side(&command, &command.after, &comparison->after);
	status = status
			 ?: stack_filter_apply(
				    &command.stacks,
				    (struct input *[]){&comparison->before, &comparison->after}, 2);
	if (status)
		return status;
	return compare(&command, &error) ? failure(&error) : show(&command);
}
