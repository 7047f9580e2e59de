/* The routes that answer with a profile. */
#include <event2/keyvalq_struct.h>
#include <sys/mman.h>

#include "base/text.h"
#include "command/agent/agent.h"
#include "command/agent/named_option.h"
#include "command/common/outputs.h"
#include "command/report/input.h"
#include "export/html.h"
#include "profile/clip.h"

#define VIEWER_SPAN_NS (60 * NS_PER_S)
#define PPROF_SPAN_NS (30 * NS_PER_S)
#define PPROF_SPAN_MAX_NS (600 * NS_PER_S)

static const uint32_t usual_spans[] = {10, 30, 60, 300, 900, 3600};

/* What one request asks for, and then what it gets. */
struct wish {
	struct order order;
	struct agent *agent;
	struct client *client; /* NULL once it has gone */
	LIST_ENTRY(wish) link;
	struct event *timer; /* while it waits */

	struct evkeyvalq query; /* the values below point into it */
	uint64_t span_ns, window_ns;
	struct selection selection;
	struct outputs outputs;
	bool is_viewer;
	bool begins_late; /* `from` lies before the window */

	int body;
	struct profile_info info;
	size_t samples;
};

static const struct cli_option past_options[] = {
	{"last", 0, "DURATION", NULL, OPTION(duration, struct wish, span_ns)},
	{0},
};

static const struct cli_option future_options[] = {
	{"seconds", 0, "N", NULL, OPTION(duration, struct wish, span_ns)},
	{0},
};

static const struct media {
	const char *format, *type;
	const char *download; /* the ending of a file's name, for what a browser cannot show */
} media[] = {
	{"html", "text/html; charset=utf-8", NULL},
	{"svg", "image/svg+xml", NULL},
	{"folded", "text/plain; charset=utf-8", NULL},
	{"speedscope", "application/json", ".speedscope.json"},
	{"trace", "application/json", ".trace.json"},
	{"pprof", NULL, ".pb.gz"},
	{"perf", NULL, ".data"},
	{"perf-named", NULL, ".named.data"},
	{"bdr", NULL, ".bdr"},
};

static struct media media_of(const char *format)
{
	for (size_t i = 0; i < ARRAY_SIZE(media); i++)
		if (strcmp(format, media[i].format) == 0)
			return media[i];
	return (struct media){.download = ""};
}

static int select_samples(struct wish *wish)
{
	const struct selection *selection = &wish->selection;
	struct bd_profile *profile = wish->order.profile;
	const struct bd_filter filter = selection_filter(selection, &profile->info);

	/* A page names its own start only to the microsecond. */
	wish->begins_late = filter.from && filter.from + NS_PER_US < profile->info.start;
	/* Scrapes follow each other, so each has whole the waits that ended in its span. */
	profile_clip_waits(profile, MAX(filter.from, wish->order.to ? 0 : profile->info.start),
			   filter.to);

	int err = order_expect_target(&wish->order, &filter);

	if (err || !selection_is_given(selection))
		return err;
	err = order_filter(&wish->order, &filter);
	if (!err && filter.events && !wish->order.profile->events.count)
		return fail(&wish->order.error, -EINVAL, "the agent samples no event called '%s'",
			    filter.events[0]);
	return err;
}

static bool has_bounds(const struct wish *wish)
{
	return wish->selection.from.text || wish->selection.to.text;
}

/* "container=web, pid=12", as the query gave them. */
static void describe_filters(const struct wish *wish, char *text, size_t size)
{
	CLEANUP(writer_deinit) struct writer list = writer_to_memory();
	const struct evkeyval *pair;

	TAILQ_FOREACH(pair, &wish->query, next)
	{
		if (strcmp(pair->key, "from") == 0 || strcmp(pair->key, "to") == 0)
			continue;
		for (const struct cli_option *option = selection_options; option->name; option++) {
			if (strcmp(pair->key, option->name) == 0)
				writer_printf(&list, "%s%s=%s", list.buffer.count ? ", " : "",
					      pair->key, pair->value);
		}
	}
	text_clean(text, size, list.buffer.items ?: "", list.buffer.count);
}

/* `choices` is zeroed, and has room for the usual spans, the window and the end. */
static void offer_spans(const struct wish *wish, uint32_t *choices)
{
	size_t count = 0;

	for (; count < ARRAY_SIZE(usual_spans) && usual_spans[count] < wish->window_ns / NS_PER_S;
	     count++)
		choices[count] = usual_spans[count];
	choices[count] = wish->window_ns / NS_PER_S;
}

static int write_page(struct wish *wish)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_fd(wish->body);
	struct bd_write_options options = wish->outputs.write;
	uint32_t choices[ARRAY_SIZE(usual_spans) + 2] = {0};
	const char *subject = options.title ?: "backdraft agent";
	char title[256], filters[256];
	const struct html_live live = {
		.seconds = has_bounds(wish) ? 0 : (double)wish->span_ns / NS_PER_S,
		.choices = choices,
		.filters = filters,
		.begins_late = wish->begins_late,
		.has_no_target = wish->order.has_no_target,
	};

	if (wish->is_viewer)
		offer_spans(wish, choices);
	describe_filters(wish, filters, sizeof(filters));
	text_clean(title, sizeof(title), subject, strlen(subject));
	options.title = title;
	options.group =
		options.group ?: BD_GROUP_THREAD_NAME | (wish->is_viewer ? BD_GROUP_CONTAINER : 0);

	int err = export_live_html(wish->order.profile, &options, &live, &out, &wish->order.error);

	return err || !writer_flush(&out) ? err : fail_no_memory(&wish->order.error);
}

static int export_work(struct order *order)
{
	struct wish *wish = (struct wish *)order;
	int err = select_samples(wish);

	if (err)
		return err;
	wish->info = order->profile->info;
	wish->samples = order->profile->samples.count;
	wish->body = memfd_create("export", MFD_CLOEXEC);
	if (wish->body < 0)
		return fail(&order->error, last_errno(), "cannot hold the answer: %s",
			    errno_text(-errno));
	if (strcmp(wish->outputs.write.format, "html") == 0)
		return write_page(wish);
	return bd_profile_write(order->profile, wish->body, &wish->outputs.write, &order->error);
}

static void export_finish(struct order *order, void *context __attribute__((unused)))
{
	struct wish *wish = (struct wish *)order;
	struct media kind = media_of(wish->outputs.write.format);
	struct client *client = wish->client;

	if (!client)
		return;
	if (order->status == -ESRCH) {
		client_refuse(client, REFUSE_NO_TARGET, "%s", order->error.message);
		return;
	}
	if (order->status) {
		client_refuse(client, order->status == -EINVAL ? REFUSE_BAD_REQUEST : REFUSE_FAILED,
			      "%s", order->error.message);
		return;
	}
	client_add_header(client, "Backdraft-Seconds", "%.3f",
			  (double)(wish->info.end - wish->info.start) / NS_PER_S);
	client_add_header(client, "Backdraft-Samples", "%zu", wish->samples);
	if (kind.download)
		client_add_header(client, "Content-Disposition",
				  "attachment; filename=\"profile%s\"", kind.download);
	client_answer_file(client, kind.type ?: "application/octet-stream", take_fd(&wish->body));
}

static void export_deinit(struct order *order)
{
	struct wish *wish = (struct wish *)order;

	close_fd(&wish->body);
	selection_deinit(&wish->selection);
	outputs_deinit(&wish->outputs);
	evhttp_clear_headers(&wish->query);
}

static const struct order_type export_type = {export_work, export_finish, export_deinit};

static void abandon(struct client **holder)
{
	struct wish *wish = container_of(holder, struct wish, client);

	wish->order.abandoned = true;
	if (wish->timer)
		event_active(wish->timer, EV_TIMEOUT, 0);
}

static int parse_query(struct wish *wish, const char *query, const struct cli_option *span_options,
		       struct bd_error *error)
{
	const struct option_group groups[] = {
		{NULL, span_options, wish},
		{NULL, selection_options, &wish->selection},
		{NULL, output_options, &wish->outputs},
		{0},
	};
	const struct evkeyval *pair;

	if (evhttp_parse_query_str(query ?: "", &wish->query))
		return fail(error, -EINVAL, "the query is not NAME=VALUE&NAME=VALUE...");
	TAILQ_FOREACH(pair, &wish->query, next)
	{
		int group = named_option_set(groups, pair->key, pair->value, error);

		if (group == -ENOENT || wish->outputs.list.count)
			return fail(
				error, -EINVAL,
				"unknown parameter '%.64s': there are %s, format, from, to, pid, "
				"comm, container, pod, event, group-by, title and no-inline",
				pair->key, span_options->name);
		if (group < 0)
			return group;
	}
	return 0;
}

/* NULL if the client has been refused. */
static struct wish *export_create(struct agent *agent, struct client *client,
				  const struct cli_option *span_options, const char *format)
{
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(client->request));
	struct wish *wish = calloc(1, sizeof(*wish));
	struct bd_error error;

	if (!wish) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return NULL;
	}
	wish->order.type = &export_type;
	wish->agent = agent;
	wish->body = -1;
	wish->window_ns = agent->settings->sampling.collector.window_ns;
	wish->outputs.write.size = sizeof(wish->outputs.write);
	if (!parse_query(wish, query, span_options, &error)) {
		wish->outputs.write.format = wish->outputs.write.format ?: format;
		return wish;
	}
	client_refuse(client, REFUSE_BAD_REQUEST, "%s", error.message);
	order_destroy(&wish->order);
	return NULL;
}

static void serve_past(struct wish *wish, struct client *client, uint64_t default_span_ns)
{
	uint64_t now = now_ns();

	wish->span_ns = MIN(wish->span_ns ?: default_span_ns, wish->window_ns);
	wish->order.from = now - MIN(now, wish->span_ns);
	if (client_hold(client, &wish->client, 0, abandon))
		keeper_order(wish->agent->keeper, &wish->order);
	else
		order_destroy(&wish->order);
}

void serve_viewer(struct client *client, void *context)
{
	struct wish *wish = export_create(context, client, past_options, "html");

	if (!wish)
		return;
	wish->is_viewer = strcmp(wish->outputs.write.format, "html") == 0;
	serve_past(wish, client, has_bounds(wish) ? UINT64_MAX : VIEWER_SPAN_NS);
}

void serve_snapshot(struct client *client, void *context)
{
	struct wish *wish = export_create(context, client, past_options, "folded");

	if (wish)
		serve_past(wish, client, UINT64_MAX);
}

static void end_span(int fd __attribute__((unused)), short what __attribute__((unused)),
		     void *argument)
{
	struct wish *wish = argument;

	LIST_REMOVE(wish, link);
	event_free(TAKE(wish->timer));
	wish->order.to = MIN(now_ns(), wish->order.from + wish->span_ns);
	keeper_order(wish->agent->keeper, &wish->order);
}

static bool wait_for_span(struct wish *wish, struct client *client)
{
	uint64_t longest = MIN(wish->window_ns, PPROF_SPAN_MAX_NS);
	struct agent *agent = wish->agent;

	wish->span_ns = wish->span_ns ?: MIN(PPROF_SPAN_NS, longest);
	if (wish->span_ns > longest) {
		client_refuse(client, REFUSE_BAD_REQUEST, "seconds may be at most %llu here",
			      longest / NS_PER_S);
		return false;
	}
	if (!client_hold(client, &wish->client, wish->span_ns, abandon))
		return false;
	wish->timer = evtimer_new(agent->base, end_span, wish);
	if (!wish->timer) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return false;
	}
	wish->order.from = now_ns();
	LIST_INSERT_HEAD(&agent->waiting, wish, link);
	timer_set(wish->timer, wish->span_ns);
	return true;
}

/* As in Go, the span lies ahead: a scraper's requests then follow each other without a gap. */
void serve_pprof(struct client *client, void *context)
{
	struct wish *wish = export_create(context, client, future_options, "pprof");

	if (wish && !wait_for_span(wish, client))
		order_destroy(&wish->order);
}

void exports_cut_short(struct agent *agent)
{
	while (!LIST_EMPTY(&agent->waiting))
		end_span(-1, 0, LIST_FIRST(&agent->waiting));
}
