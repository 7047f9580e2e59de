/* /overview: what the history holds, with each container's CPU use, and the saved snapshots. */
#include <inttypes.h>

#include "command/agent/past.h"
#include "command/agent/snapshot_dir.h"
#include "command/history/overview.h"
#include "export/json.h"

#define POINTS 720
#define POINTS_MAX 10000

struct overview_request {
	struct past past;
	uint32_t points;
	char *snapshot_directory;
	struct writer body;
};

static int option_points(const char *text, void *field, struct bd_error *error)
{
	uint64_t points = 0;
	int err = parse_number(text, 2, POINTS_MAX, &points, error);

	*(uint32_t *)field = points;
	return err;
}

static const struct cli_option overview_options[] = {
	{"points", 0, "N", NULL, OPTION(points, struct overview_request, points)},
	{0},
};

static void write_snapshots(struct overview_request *asked, const struct overview *overview)
{
	AUTO_VEC saved_snapshot_list snapshots = {0};
	struct writer *out = &asked->body;
	const char *before = "\n{\"time\": ";

	snapshot_dir_list(asked->snapshot_directory, &snapshots);
	writer_text(out, ",\n\"snapshots\": [");
	vec_for_each(snapshot, &snapshots) {
		if (snapshot->wall < overview->from || snapshot->wall > overview->to)
			continue;
		overview_write_seconds(out, before, snapshot->wall);
		writer_text(out, ", \"cause\": ");
		json_quote(out, snapshot->word);
		writer_text(out, ", \"file\": ");
		json_quote(out, snapshot->name);
		writer_printf(out, ", \"bytes\": %" PRIu64 "}", snapshot->size);
		before = ",\n{\"time\": ";
	}
	writer_char(out, ']');
}

static int write_overview(struct overview_request *asked, int directory, uint64_t from, uint64_t to)
{
	struct snapshot_job *snapshot = &asked->past.snapshot;
	const struct history_reader reader = {directory, NULL, &snapshot->abandoned};
	const struct bd_profile *window = snapshot->profile;
	CLEANUP(overview_deinit) struct overview overview;
	struct writer *out = &asked->body;

	overview_init(&overview, from, to, asked->points ?: POINTS);

	int err = directory < 0 ? 0 : overview_add_history(&overview, &reader, &snapshot->error);

	if (err)
		return err;
	writer_text(out, "{\"host\": ");
	json_quote(out, profile_string(window, window->info.host));
	writer_printf(out, ", \"cpus\": %u, ", window->info.cpu_count);
	if (overview_add_window(&overview, window) || overview_write(&overview, out))
		return fail_no_memory(&snapshot->error);
	write_snapshots(asked, &overview);
	writer_text(out, "}\n");
	return writer_flush(out) ? fail_no_memory(&snapshot->error) : 0;
}

static int overview_work(struct snapshot_job *snapshot)
{
	struct overview_request *asked = (struct overview_request *)snapshot;
	const struct profile_info *window = &snapshot->profile->info;
	AUTO_CLOSE int directory = past_open_history(&asked->past);
	const struct bd_filter span = past_resolve(&asked->past, directory);
	uint64_t from = span.from ?: window->wall_start;
	uint64_t to = span.to ?: window->wall_start + window->end - window->start;
	int err = -ESTALE;

	if (span.to && span.to < span.from)
		return fail(&snapshot->error, -EINVAL, "the span ends before it starts");
	if (!span.from && directory >= 0)
		history_extent(directory, &from, &(uint64_t){0});
	for (int tries = 0; err == -ESTALE && tries < HISTORY_READ_TRIES; tries++)
		err = write_overview(asked, directory, MIN(from, to), to);
	return err;
}

static void overview_finish(struct snapshot_job *snapshot)
{
	struct overview_request *asked = (struct overview_request *)snapshot;

	if (past_may_answer(&asked->past))
		client_answer(asked->past.client, "application/json", asked->body.buffer.items,
			      asked->body.buffer.count);
}

static void overview_request_deinit(struct snapshot_job *snapshot)
{
	struct overview_request *asked = (struct overview_request *)snapshot;

	past_deinit(&asked->past);
	free(asked->snapshot_directory);
	writer_deinit(&asked->body);
}

static int prepare(struct overview_request *asked, const struct agent *agent,
		   const struct client *client, struct bd_error *error)
{
	struct past *past = &asked->past;
	const struct option_group groups[] = {
		{NULL, last_options, past},
		{NULL, span_options, &past->selection},
		{NULL, overview_options, asked},
		{0},
	};
	int err = past_parse(past, client, groups, "last, from, to and points", error);

	if (err)
		return err;
	past->last_ns = past->last_ns ?: LAST_ALL;
	asked->snapshot_directory = strdup(agent->settings->saving.directory);
	if (!asked->snapshot_directory || past_plan(past, agent))
		return fail_no_memory(error);
	/* The summaries reach that far, and are quicker to read than the window is to copy. */
	if (past->history)
		past->snapshot.from = MAX(past->snapshot.from, agent->history.written_until);
	return 0;
}

void serve_overview(struct client *client, void *context)
{
	static const struct snapshot_job_type type = {overview_work, overview_finish,
						      overview_request_deinit};
	struct overview_request *asked = calloc(1, sizeof(*asked));
	struct bd_error error;

	if (!asked) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return;
	}
	asked->past.snapshot.type = &type;
	asked->body = writer_to_memory();
	if (prepare(asked, context, client, &error))
		past_refuse(&asked->past, client, &error);
	else
		past_submit(&asked->past, context, client);
}
