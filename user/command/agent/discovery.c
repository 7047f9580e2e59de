/*
 * /targets, for Prometheus's HTTP service discovery. Parca keeps a target's labels and drops those
 * of samples, so each container in the window is a target, and all other processes are one more.
 */

#include "base/map.h"
#include "command/agent/past.h"
#include "container/names.h"
#include "export/json.h"
#include "profile/profile.h"

struct discovery_request {
	struct past past;
	char address[NI_MAXHOST + 16]; /* by which the client knows the agent */
	bool has_span;
	struct past_cover cover;
	struct writer body;
};

static void write_label(struct writer *out, const char *name, const char *value)
{
	if (*value) {
		writer_printf(out, ", \"%s\": ", name);
		json_quote(out, value);
	}
}

/* A label that begins with __param_ becomes a parameter of the scrape. */
static void begin_target(struct discovery_request *listing, const char *container)
{
	writer_text(&listing->body, "{\"targets\": [");
	json_quote(&listing->body, listing->address);
	writer_text(&listing->body, "], \"labels\": {\"__param_container\": ");
	json_quote(&listing->body, container);
}

static void write_container(struct discovery_request *listing, const struct profile_task *task)
{
	const struct bd_profile *profile = listing->past.snapshot.profile;
	struct writer *out = &listing->body;

	begin_target(listing, profile_string(profile, task->container_id));
	write_label(out, "container",
		    profile_string(profile, task->container_name ?: task->container_id));
	write_label(out, "pod", profile_string(profile, task->pod));
	write_label(out, "namespace", profile_string(profile, task->pod_namespace));
	writer_text(out, "}},\n");
}

static int list_targets(struct snapshot_job *snapshot)
{
	struct discovery_request *listing = (struct discovery_request *)snapshot;
	CLEANUP(map_deinit) struct map newest = {0};
	/* Discovery goes on when every target has ended. */
	int err = listing->has_span ? past_select(&listing->past) : 0;

	if (err)
		return err;
	listing->cover = past_cover_of(snapshot->profile);
	/* A container's name may be found only after its first samples. */
	vec_for_each(task, &snapshot->profile->tasks) {
		if (task->container_id && map_put(&newest, task->container_id, task))
			return fail_no_memory(&snapshot->error);
	}
	writer_text(&listing->body, "[\n");
	vec_for_each(task, &snapshot->profile->tasks) {
		if (map_get(&newest, task->container_id) == task)
			write_container(listing, task);
	}
	begin_target(listing, NO_CONTAINER);
	writer_text(&listing->body, "}}\n]\n");
	return writer_flush(&listing->body) ? fail_no_memory(&snapshot->error) : 0;
}

static void listing_finish(struct snapshot_job *snapshot)
{
	struct discovery_request *listing = (struct discovery_request *)snapshot;

	if (!past_may_answer(&listing->past))
		return;
	if (listing->has_span)
		past_add_headers(listing->past.client, &listing->cover);
	client_answer(listing->past.client, "application/json", listing->body.buffer.items,
		      listing->body.buffer.count);
}

static void listing_deinit(struct snapshot_job *snapshot)
{
	past_deinit((struct past *)snapshot);
	writer_deinit(&((struct discovery_request *)snapshot)->body);
}

static const struct snapshot_job_type listing_type = {list_targets, listing_finish, listing_deinit};

static int prepare(struct discovery_request *listing, const struct agent *agent,
		   const struct client *client, struct bd_error *error)
{
	struct past *past = &listing->past;
	const struct option_group groups[] = {
		{NULL, last_options, past},
		{NULL, span_options, &past->selection},
		{0},
	};
	int err = past_parse(past, client, groups, "last, from and to", error);

	listing->has_span = past->last_ns || past_has_bounds(past);
	return err ?: past_plan(past, agent) ? fail_no_memory(error) : 0;
}

void serve_targets(struct client *client, void *context)
{
	const struct evkeyvalq *headers = evhttp_request_get_input_headers(client->request);
	struct discovery_request *listing = calloc(1, sizeof(*listing));
	struct bd_error error;

	if (!listing) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return;
	}
	listing->past.snapshot.type = &listing_type;
	listing->body = writer_to_memory();
	snprintf(listing->address, sizeof(listing->address), "%s",
		 evhttp_find_header(headers, "Host"));
	if (prepare(listing, context, client, &error))
		past_refuse(&listing->past, client, &error);
	else
		past_submit(&listing->past, context, client);
}
