/* The routes that answer with a profile. */
#include <event2/keyvalq_struct.h>
#include <sys/mman.h>

#include "command/agent/agent.h"
#include "command/common/message.h"
#include "command/common/outputs.h"
#include "command/input/input.h"
#include "export/export.h"
#include "export/html.h"
#include "profile/clip.h"

#define VIEWER_SPAN_NS (60 * NS_PER_S)
#define PPROF_SPAN_NS (30 * NS_PER_S)
#define PPROF_SPAN_MAX_NS (600 * NS_PER_S)

static const uint32_t usual_spans[] = {10, 30, 60, 300, 900, 3600};

/* What one request asks for, and then what it gets. */
struct profile_request {
	struct snapshot_job snapshot;
	struct agent *agent;
	struct client *client; /* NULL once it has gone */
	LIST_ENTRY(profile_request) link;
	struct event *timer; /* while it waits */

	struct evkeyvalq query; /* the values below point into it */
	uint64_t span_ns, window_ns;
	struct input_filter selection;
	struct outputs outputs;
	bool is_viewer;
	bool begins_late; /* `from` lies before the window */

	int body;
	struct profile_info info;
	size_t samples;
};

static const struct cli_option past_options[] = {
	{"last", 0, "DURATION", NULL, OPTION(duration, struct profile_request, span_ns)},
	{0},
};

static const struct cli_option future_options[] = {
	{"seconds", 0, "N", NULL, OPTION(duration, struct profile_request, span_ns)},
	{0},
};

static int select_samples(struct profile_request *asked)
{
	const struct input_filter *selection = &asked->selection;
	struct bd_profile *profile = asked->snapshot.profile;
	const struct bd_filter filter = input_filter_resolve(selection, &profile->info);

	/* A page names its own start only to the microsecond. */
	asked->begins_late = filter.from && filter.from + NS_PER_US < profile->info.start;
	/* Scrapes follow each other, so each keeps the full length of waits that ended in it. */
	profile_clip_waits(profile, MAX(filter.from, asked->snapshot.to ? 0 : profile->info.start),
			   filter.to);

	int err = snapshot_job_expect_target(&asked->snapshot, &filter);

	if (err || !input_filter_is_given(selection))
		return err;
	err = snapshot_job_filter(&asked->snapshot, &filter);
	if (!err && filter.events && !asked->snapshot.profile->events.count)
		return fail(&asked->snapshot.error, -EINVAL,
			    "the agent samples no event called '%s'", filter.events[0]);
	return err;
}

static bool has_bounds(const struct profile_request *asked)
{
	return asked->selection.from.text || asked->selection.to.text;
}

/* "container=web, pid=12", as the query gave them. */
static void describe_filters(const struct profile_request *asked, char *text, size_t size)
{
	CLEANUP(writer_deinit) struct writer list = writer_to_memory();
	const struct evkeyval *pair;

	TAILQ_FOREACH(pair, &asked->query, next) {
		if (strcmp(pair->key, "from") == 0 || strcmp(pair->key, "to") == 0)
			continue;
		for (const struct cli_option *option = filter_options; option->name; option++) {
			if (strcmp(pair->key, option->name) == 0)
				writer_printf(&list, "%s%s=%s", list.buffer.count ? ", " : "",
					      pair->key, pair->value);
		}
	}
	text_clean(text, size, list.buffer.items ?: "", list.buffer.count);
}

/* `choices` is zeroed, and has room for the usual spans, the window and the end. */
static void offer_spans(const struct profile_request *asked, uint32_t *choices)
{
	size_t count = 0;

	for (; count < ARRAY_SIZE(usual_spans) && usual_spans[count] < asked->window_ns / NS_PER_S;
	     count++)
		choices[count] = usual_spans[count];
	choices[count] = asked->window_ns / NS_PER_S;
}

static int write_page(struct profile_request *asked)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_fd(asked->body);
	struct bd_write_options options = asked->outputs.write;
	uint32_t choices[ARRAY_SIZE(usual_spans) + 2] = {0};
	const char *subject = options.title ?: "backdraft agent";
	char title[256], filters[256];
	const struct html_live live = {
		.seconds = has_bounds(asked) ? 0 : (double)asked->span_ns / NS_PER_S,
		.choices = choices,
		.filters = filters,
		.begins_late = asked->begins_late,
		.has_no_target = asked->snapshot.has_no_target,
	};

	if (asked->is_viewer)
		offer_spans(asked, choices);
	describe_filters(asked, filters, sizeof(filters));
	text_clean(title, sizeof(title), subject, strlen(subject));
	options.title = title;
	options.group =
		options.group ?: BD_GROUP_THREAD_NAME | (asked->is_viewer ? BD_GROUP_CONTAINER : 0);

	int err = export_live_html(asked->snapshot.profile, &options, &live, &out,
				   &asked->snapshot.error);

	return err || !writer_flush(&out) ? err : fail_no_memory(&asked->snapshot.error);
}

static int export_work(struct snapshot_job *snapshot)
{
	struct profile_request *asked = (struct profile_request *)snapshot;
	int err = select_samples(asked);

	if (err)
		return err;
	asked->info = snapshot->profile->info;
	asked->samples = snapshot->profile->samples.count;
	asked->body = memfd_create("export", MFD_CLOEXEC);
	if (asked->body < 0)
		return fail_errno(&snapshot->error, "cannot hold the answer");
	if (strcmp(asked->outputs.write.format, "html") == 0)
		return write_page(asked);
	return bd_profile_write(snapshot->profile, asked->body, &asked->outputs.write,
				&snapshot->error);
}

static void export_finish(struct snapshot_job *snapshot)
{
	struct profile_request *asked = (struct profile_request *)snapshot;
	const struct export_format *format = export_format_named(asked->outputs.write.format);
	struct client *client = asked->client;

	if (!client)
		return;
	if (snapshot->status) {
		client_refuse(client,
			      snapshot->status == -ESRCH    ? REFUSE_NO_TARGET
			      : snapshot->status == -EINVAL ? REFUSE_BAD_REQUEST
							    : REFUSE_FAILED,
			      "%s", snapshot->error.message);
		return;
	}
	client_add_header(client, "Backdraft-Seconds", "%.3f",
			  (double)(asked->info.end - asked->info.start) / NS_PER_S);
	client_add_header(client, "Backdraft-Samples", "%zu", asked->samples);
	if (!format->browser_shows_it)
		client_add_header(client, "Content-Disposition",
				  "attachment; filename=\"profile%s\"", format->endings[0]);
	client_answer_file(client, format->media_type ?: "application/octet-stream",
			   take_fd(&asked->body));
}

static void export_deinit(struct snapshot_job *snapshot)
{
	struct profile_request *asked = (struct profile_request *)snapshot;

	close_fd(&asked->body);
	input_filter_deinit(&asked->selection);
	outputs_deinit(&asked->outputs);
	evhttp_clear_headers(&asked->query);
}

static const struct snapshot_job_type export_type = {export_work, export_finish, export_deinit};

static void abandon(struct client **holder)
{
	struct profile_request *asked = container_of(holder, struct profile_request, client);

	asked->snapshot.abandoned = true;
	if (asked->timer)
		event_active(asked->timer, EV_TIMEOUT, 0);
}

/*
 * The values of these parameters add up. Any other has one value, which may be repeated: Parca can
 * send `seconds` twice.
 */
static bool takes_several_values(const char *name)
{
	static const char *const names[] = {"pid", "comm", "container", "pod", "event", "group-by"};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

static int parse_query(struct profile_request *asked, const char *query,
		       const struct cli_option *span_options, struct bd_error *error)
{
	const struct option_group groups[] = {
		{NULL, span_options, asked},
		{NULL, filter_options, &asked->selection},
		{NULL, output_options, &asked->outputs},
		{0},
	};
	const struct evkeyval *pair;

	if (evhttp_parse_query_str(query ?: "", &asked->query))
		return fail(error, -EINVAL, "the query is not NAME=VALUE&NAME=VALUE...");
	TAILQ_FOREACH(pair, &asked->query, next) {
		const char *first = evhttp_find_header(&asked->query, pair->key);
		int group = named_option_set(groups, pair->key, pair->value, error);

		if (group == -ENOENT || asked->outputs.list.count)
			return fail(
				error, -EINVAL,
				"unknown parameter '%.64s': there are %s, format, from, to, pid, "
				"comm, container, pod, event, group-by, title and no-inline",
				pair->key, span_options->name);
		if (group < 0)
			return group;
		if (strcmp(first, pair->value) != 0 && !takes_several_values(pair->key))
			return fail(error, -EINVAL,
				    "%s: only one can be given, not both '%s' and '%s'", pair->key,
				    first, pair->value);
	}
	return 0;
}

/* NULL if the client has been refused. */
static struct profile_request *export_create(struct agent *agent, struct client *client,
					     const struct cli_option *span_options,
					     const char *format)
{
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(client->request));
	struct profile_request *asked = calloc(1, sizeof(*asked));
	struct bd_error error;

	if (!asked) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return NULL;
	}
	asked->snapshot.type = &export_type;
	asked->agent = agent;
	asked->body = -1;
	asked->window_ns = agent->settings->sampling.collector.window_ns;
	asked->outputs.write.size = sizeof(asked->outputs.write);
	if (!parse_query(asked, query, span_options, &error)) {
		asked->outputs.write.format = asked->outputs.write.format ?: format;
		return asked;
	}
	client_refuse(client, REFUSE_BAD_REQUEST, "%s", error.message);
	snapshot_job_destroy(&asked->snapshot);
	return NULL;
}

static void serve_past(struct profile_request *asked, struct client *client,
		       uint64_t default_span_ns)
{
	uint64_t now = now_ns();

	asked->span_ns = MIN(asked->span_ns ?: default_span_ns, asked->window_ns);
	asked->snapshot.from = now - MIN(now, asked->span_ns);
	if (client_hold(client, &asked->client, 0, abandon))
		collector_thread_submit(asked->agent->collector_thread, &asked->snapshot);
	else
		snapshot_job_destroy(&asked->snapshot);
}

void serve_viewer(struct client *client, void *context)
{
	struct profile_request *asked = export_create(context, client, past_options, "html");

	if (!asked)
		return;
	asked->is_viewer = strcmp(asked->outputs.write.format, "html") == 0;
	serve_past(asked, client, has_bounds(asked) ? UINT64_MAX : VIEWER_SPAN_NS);
}

void serve_snapshot(struct client *client, void *context)
{
	struct profile_request *asked = export_create(context, client, past_options, "folded");

	if (asked)
		serve_past(asked, client, UINT64_MAX);
}

static void end_span(int fd __attribute__((unused)), short what __attribute__((unused)),
		     void *argument)
{
	struct profile_request *asked = argument;

	LIST_REMOVE(asked, link);
	event_free(TAKE(asked->timer));
	asked->snapshot.to = MIN(now_ns(), asked->snapshot.from + asked->span_ns);
	collector_thread_submit(asked->agent->collector_thread, &asked->snapshot);
}

static bool wait_for_span(struct profile_request *asked, struct client *client)
{
	uint64_t longest = MIN(asked->window_ns, PPROF_SPAN_MAX_NS);
	struct agent *agent = asked->agent;

	asked->span_ns = asked->span_ns ?: MIN(PPROF_SPAN_NS, longest);
	if (asked->span_ns > longest) {
		client_refuse(client, REFUSE_BAD_REQUEST, "seconds may be at most %llu here",
			      longest / NS_PER_S);
		return false;
	}
	if (!client_hold(client, &asked->client, asked->span_ns, abandon))
		return false;
	asked->timer = evtimer_new(agent->base, end_span, asked);
	if (!asked->timer) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return false;
	}
	asked->snapshot.from = now_ns();
	LIST_INSERT_HEAD(&agent->waiting, asked, link);
	timer_set(asked->timer, asked->span_ns);
	return true;
}

/* As in Go, the span lies ahead: a scraper's requests then follow each other without a gap. */
void serve_pprof(struct client *client, void *context)
{
	struct profile_request *asked = export_create(context, client, future_options, "pprof");

	if (asked && !wait_for_span(asked, client))
		snapshot_job_destroy(&asked->snapshot);
}

void exports_cut_short(struct agent *agent)
{
	while (!LIST_EMPTY(&agent->waiting))
		end_span(-1, 0, LIST_FIRST(&agent->waiting));
}
