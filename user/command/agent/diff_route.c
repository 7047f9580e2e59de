/* /diff: a differential flame graph of two spans, or of two selections from one. */
#include "command/agent/answer.h"
#include "command/agent/past.h"
#include "command/common/message.h"
#include "command/diff/sides.h"
#include "export/diff_graph.h"

struct diff_request {
	/* `after` is the job. The sides' selections point into `common` and their own options. */
	struct past after, before;
	struct input_filter common;
	struct side_options before_options, after_options;
	struct outputs outputs;
	struct file_answer answer;
};

static int select_sides(struct diff_request *asked)
{
	struct snapshot_job *job = &asked->after.snapshot, *before = &asked->before.snapshot;
	const struct bd_filter all = {.size = sizeof(all)};
	int err = bd_profile_filter(job->profile, &all, &before->profile, &job->error);

	if (err)
		return err;
	err = past_select(&asked->before);
	if (err)
		job->error = before->error;
	return err ?: past_select(&asked->after);
}

static int draw_diff(struct diff_request *asked, const struct diff *diff, struct bd_error *error)
{
	const struct bd_write_options *options = &asked->outputs.write;
	CLEANUP(writer_deinit) struct writer out = writer_to_fd(asked->answer.body);
	const char *title = options->title ?: "backdraft agent";
	int err = strcmp(options->format, "svg") == 0
			  ? diff_graph_svg(diff, title, &out, error)
			  : diff_graph_html(diff, title, (const char *)agent_page, &out, error);

	return err || !writer_flush(&out) ? err : fail_no_memory(error);
}

static int compare_sides(struct diff_request *asked, struct bd_error *error)
{
	const struct bd_profile *before = asked->before.snapshot.profile,
				*after = asked->after.snapshot.profile;
	struct diff_options options = {
		.no_inline = asked->outputs.write.no_inline,
		.basis = DIFF_PER_SECOND,
		.group = asked->outputs.write.group,
		.group_labels = asked->outputs.write.group_labels,
		.run_variation = RUN_VARIATION_PERCENT / 100.0,
	};
	CLEANUP(diff_deinit) struct diff diff = {0};

	if (!sides_choose_event(before, after, &options))
		return fail(error, -EINVAL, "the two sides have no event in common");
	return file_answer_open(&asked->answer, "backdraft-diff", before, after, error)
		       ?: diff_init(&diff, before, after, &options, error)
		       ?: draw_diff(asked, &diff, error);
}

static int diff_work(struct snapshot_job *snapshot)
{
	struct diff_request *asked = (struct diff_request *)snapshot;
	int err = select_sides(asked) ?: compare_sides(asked, &snapshot->error);

	bd_profile_destroy(TAKE(asked->before.snapshot.profile));
	return err;
}

static void diff_finish(struct snapshot_job *snapshot)
{
	struct diff_request *asked = (struct diff_request *)snapshot;

	if (past_may_answer(&asked->after))
		file_answer_send(&asked->answer, asked->after.client, asked->outputs.write.format);
}

static void diff_request_deinit(struct snapshot_job *snapshot)
{
	struct diff_request *asked = (struct diff_request *)snapshot;

	asked->before.selection = asked->after.selection = (struct input_filter){0};
	past_deinit(&asked->before);
	past_deinit(&asked->after);
	input_filter_deinit(&asked->common);
	side_options_deinit(&asked->before_options);
	side_options_deinit(&asked->after_options);
	outputs_deinit(&asked->outputs);
	close_fd(&asked->answer.body);
}

static int parse_sides(struct diff_request *asked, const struct client *client,
		       struct bd_error *error)
{
	struct bd_write_options *options = &asked->outputs.write;
	const struct option_group groups[] = {
		{NULL, last_options, &asked->after},
		{NULL, span_options, &asked->common},
		{NULL, filter_options, &asked->common},
		{NULL, asked->before_options.options, &asked->before_options.own},
		{NULL, asked->after_options.options, &asked->after_options.own},
		{NULL, output_options, &asked->outputs},
		{0},
	};
	int err = past_parse(&asked->after, client, groups,
			     "format, group-by, title, no-inline, " PAST_PARAMETERS
			     ", and the span and the filters after before- or after-",
			     error);

	if (err)
		return err;
	options->format = options->format ?: "html";
	if (strcmp(options->format, "html") != 0 && strcmp(options->format, "svg") != 0)
		return fail(error, -EINVAL, "cannot draw a comparison as %s: choose html or svg",
			    options->format);
	if (options->group & (BD_GROUP_PROCESS | BD_GROUP_THREAD))
		return fail(error, -EINVAL,
			    "cannot match two sides by ids: group by container, comm or label:KEY");
	if (!input_filter_is_given(&asked->before_options.own) &&
	    !input_filter_is_given(&asked->after_options.own))
		return fail(error, -EINVAL,
			    "the two sides are the same: give parameters such as before-to and "
			    "after-from, or before-pod and after-pod");
	asked->before.last_ns = asked->after.last_ns;
	asked->before.selection = input_filter_complete(&asked->before_options.own, &asked->common);
	asked->after.selection = input_filter_complete(&asked->after_options.own, &asked->common);
	return 0;
}

/* One snapshot of the window serves both sides. */
static int plan_sides(struct diff_request *asked, const struct agent *agent, struct bd_error *error)
{
	struct snapshot_job *job = &asked->after.snapshot;

	if (past_plan(&asked->before, agent) || past_plan(&asked->after, agent))
		return fail_no_memory(error);
	job->from = MIN(job->from, asked->before.snapshot.from);
	if (asked->before.history)
		job->lane = LANE_HISTORY;
	return 0;
}

void serve_diff(struct client *client, void *context)
{
	static const struct snapshot_job_type type = {diff_work, diff_finish, diff_request_deinit};
	struct diff_request *asked = calloc(1, sizeof(*asked));
	struct bd_error error;

	if (!asked) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return;
	}
	asked->after.snapshot.type = &type;
	asked->answer.body = -1;
	side_options_init(&asked->before_options, "before");
	side_options_init(&asked->after_options, "after");
	if (parse_sides(asked, client, &error) || plan_sides(asked, context, &error))
		past_refuse(&asked->after, client, &error);
	else
		past_submit(&asked->after, context, client);
}
