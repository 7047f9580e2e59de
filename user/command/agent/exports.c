/* The routes that answer with a profile. */
#include "analysis/frame_names.h"
#include "command/agent/answer.h"
#include "command/agent/past.h"
#include "command/common/message.h"
#include "command/common/outputs.h"
#include "export/html.h"

#define VIEWER_SPAN_NS (60 * NS_PER_S)
#define PPROF_SPAN_NS (30 * NS_PER_S)
#define PPROF_SPAN_MAX_NS (600 * NS_PER_S)

/* What one request asks for, and then what it gets. */
struct profile_request {
	struct past past;
	struct agent *agent;
	LIST_ENTRY(profile_request) link;
	struct event *timer; /* while it waits */

	uint64_t future_ns;
	struct outputs outputs;
	bool is_viewer;
	bool has_default_span;

	struct file_answer answer;
	struct past_cover cover;
};

static const struct cli_option future_options[] = {
	{"seconds", 0, "N", NULL, OPTION(duration, struct profile_request, future_ns)},
	{0},
};

/* "container=web, pid=12", as the query gave them. */
static void describe_filters(const struct profile_request *asked, char *text, size_t size)
{
	CLEANUP(writer_deinit) struct writer list = writer_to_memory();
	const struct evkeyval *pair;

	TAILQ_FOREACH(pair, &asked->past.query, next) {
		for (const struct cli_option *option = filter_options; option->name; option++) {
			if (strcmp(pair->key, option->name) == 0)
				writer_printf(&list, "%s%s=%s", list.buffer.count ? ", " : "",
					      pair->key, pair->value);
		}
	}
	text_clean(text, size, list.buffer.items ?: "", list.buffer.count);
}

/* `from` is what the request asked for, since 1970, or 0. */
static int write_page(struct profile_request *asked, uint64_t from)
{
	struct past *past = &asked->past;
	const struct profile_info *info = &past->snapshot.profile->info;
	CLEANUP(writer_deinit) struct writer out = writer_to_fd(asked->answer.body);
	struct bd_write_options options = asked->outputs.write;
	const char *subject = options.title ?: "backdraft agent";
	char title[256], filters[256];
	const struct html_live live = {
		.page = asked->is_viewer ? (const char *)agent_page : NULL,
		.filters = filters,
		/* A page names its own start only to the microsecond. */
		.begins_late = from && from + NS_PER_US < info->wall_start,
		.has_no_target = past->snapshot.has_no_target,
	};

	describe_filters(asked, filters, sizeof(filters));
	text_clean(title, sizeof(title), subject, strlen(subject));
	options.title = title;
	options = with_default_roots(&options, BD_GROUP_THREAD_NAME |
						       (asked->is_viewer ? BD_GROUP_CONTAINER : 0));

	int err = export_live_html(past->snapshot.profile, &options, &live, &out,
				   &past->snapshot.error);

	return err || !writer_flush(&out) ? err : fail_no_memory(&past->snapshot.error);
}

static int export_work(struct snapshot_job *snapshot)
{
	struct profile_request *asked = (struct profile_request *)snapshot;
	uint64_t from = asked->past.selection.from.text ? past_resolve(&asked->past, -1).from : 0;
	bool is_page = strcmp(asked->outputs.write.format, "html") == 0;
	bool has_no_target = snapshot->has_no_target;

	/* The page opens on the history even if its own span can have no samples. */
	snapshot->has_no_target &= !asked->has_default_span || !asked->is_viewer;

	int err = past_select(&asked->past)
			  ?: file_answer_open(&asked->answer, "backdraft", snapshot->profile,
					      snapshot->profile, &snapshot->error);

	if (err)
		return err;
	snapshot->has_no_target = has_no_target;
	if (asked->has_default_span)
		snapshot->profile->info.unheld_ns = 0;
	asked->cover = past_cover_of(snapshot->profile);
	if (!is_page)
		return bd_profile_write(snapshot->profile, asked->answer.body,
					&asked->outputs.write, &snapshot->error);
	/* The page shows its span, and has its own words for one that begins late. */
	snapshot->profile->info.unheld_ns = 0;
	return write_page(asked, from);
}

static void export_finish(struct snapshot_job *snapshot)
{
	struct profile_request *asked = (struct profile_request *)snapshot;
	struct client *client = asked->past.client;

	if (!past_may_answer(&asked->past))
		return;
	past_add_headers(client, &asked->cover);
	file_answer_send(&asked->answer, client, asked->outputs.write.format);
}

static void export_deinit(struct snapshot_job *snapshot)
{
	struct profile_request *asked = (struct profile_request *)snapshot;

	close_fd(&asked->answer.body);
	outputs_deinit(&asked->outputs);
	past_deinit(&asked->past);
}

static const struct snapshot_job_type export_type = {export_work, export_finish, export_deinit};

static void abandon(struct client **holder)
{
	struct profile_request *asked = container_of(holder, struct profile_request, past.client);

	asked->past.snapshot.abandoned = true;
	if (asked->timer)
		event_active(asked->timer, EV_TIMEOUT, 0);
}

#define PARAMETERS "format, group-by, title, no-inline, " PAST_PARAMETERS

/* NULL if the client has been refused. */
static struct profile_request *export_create(struct agent *agent, struct client *client,
					     bool takes_seconds, const char *format)
{
	struct profile_request *asked = calloc(1, sizeof(*asked));
	struct bd_error error;

	if (!asked) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return NULL;
	}

	const struct option_group groups[] = {
		{NULL, last_options, &asked->past},
		{NULL, span_options, &asked->past.selection},
		{NULL, filter_options, &asked->past.selection},
		{NULL, output_options, &asked->outputs},
		{NULL, takes_seconds ? future_options : NULL, asked},
		{0},
	};

	asked->past.snapshot.type = &export_type;
	asked->agent = agent;
	asked->answer.body = -1;
	asked->outputs.write.size = sizeof(asked->outputs.write);
	if (past_parse(&asked->past, client, groups,
		       takes_seconds ? "seconds, " PARAMETERS : PARAMETERS, &error)) {
		past_refuse(&asked->past, client, &error);
		return NULL;
	}
	asked->outputs.write.format = asked->outputs.write.format ?: format;
	return asked;
}

void serve_viewer(struct client *client, void *context)
{
	const struct agent *agent = context;
	struct profile_request *asked = export_create(context, client, false, "html");
	uint64_t window_ns = agent->settings->sampling.collector.window_ns;

	if (!asked)
		return;
	asked->is_viewer = strcmp(asked->outputs.write.format, "html") == 0;
	asked->has_default_span = !asked->past.last_ns && !past_has_bounds(&asked->past);
	if (asked->has_default_span)
		asked->past.last_ns = history_path(&agent->history)
					      ? VIEWER_SPAN_NS
					      : MIN(VIEWER_SPAN_NS, window_ns);
	past_serve(&asked->past, context, client);
}

void serve_snapshot(struct client *client, void *context)
{
	struct profile_request *asked = export_create(context, client, false, "folded");

	if (asked)
		past_serve(&asked->past, context, client);
}

static void end_span(int fd __attribute__((unused)), short what __attribute__((unused)),
		     void *argument)
{
	struct profile_request *asked = argument;
	struct snapshot_job *snapshot = &asked->past.snapshot;

	LIST_REMOVE(asked, link);
	event_free(TAKE(asked->timer));
	snapshot->to = MIN(now_ns(), snapshot->from + asked->future_ns);
	collector_thread_submit(asked->agent->collector_thread, snapshot);
}

static bool wait_for_span(struct profile_request *asked, struct client *client)
{
	struct agent *agent = asked->agent;
	uint64_t longest = MIN(agent->settings->sampling.collector.window_ns, PPROF_SPAN_MAX_NS);

	asked->future_ns = asked->future_ns ?: MIN(PPROF_SPAN_NS, longest);
	if (asked->past.last_ns) {
		client_refuse(client, REFUSE_BAD_REQUEST,
			      "give last for the past, or seconds for what follows, but not both");
		return false;
	}
	if (asked->future_ns > longest) {
		client_refuse(client, REFUSE_BAD_REQUEST, "seconds may be at most %llu here",
			      longest / NS_PER_S);
		return false;
	}
	if (!client_hold(client, &asked->past.client, asked->future_ns, abandon))
		return false;
	asked->timer = evtimer_new(agent->base, end_span, asked);
	if (!asked->timer) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return false;
	}
	asked->past.snapshot.from = now_ns();
	LIST_INSERT_HEAD(&agent->waiting, asked, link);
	timer_set(asked->timer, asked->future_ns);
	return true;
}

static bool has_passed(const struct moment *moment)
{
	return moment->kind == SINCE_1970 && moment->ns < clock_ns(CLOCK_REALTIME);
}

/* Beside `seconds`, an offset counts within the span that lies ahead. */
static bool names_the_past(const struct profile_request *asked)
{
	const struct input_filter *span = &asked->past.selection;

	return has_passed(&span->to) ||
	       (!asked->future_ns &&
		(asked->past.last_ns || has_passed(&span->from) || span->from.kind == BEFORE_END));
}

/* As in Go, the span lies ahead: a scraper's requests then follow each other without a gap. */
void serve_pprof(struct client *client, void *context)
{
	struct profile_request *asked = export_create(context, client, true, "pprof");

	if (asked && names_the_past(asked))
		past_serve(&asked->past, context, client);
	else if (asked && !wait_for_span(asked, client))
		snapshot_job_destroy(&asked->past.snapshot);
}

void exports_cut_short(struct agent *agent)
{
	while (!LIST_EMPTY(&agent->waiting))
		end_span(-1, 0, LIST_FIRST(&agent->waiting));
}
