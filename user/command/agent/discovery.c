/*
 * /targets, for Prometheus's HTTP service discovery. Parca keeps a target's labels and drops those
 * of samples, so each container in the window is a target, and all other processes are one more.
 */

#include "base/map.h"
#include "command/agent/agent.h"
#include "container/names.h"
#include "export/json.h"
#include "profile/profile.h"

struct discovery_request {
	struct snapshot_job snapshot;
	struct client *client;	       /* NULL once it has gone */
	char address[NI_MAXHOST + 16]; /* by which the client knows the agent */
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
	const struct bd_profile *profile = listing->snapshot.profile;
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

	if (listing->client && snapshot->status)
		client_refuse(listing->client, REFUSE_FAILED, "%s", snapshot->error.message);
	else if (listing->client)
		client_answer(listing->client, "application/json", listing->body.buffer.items,
			      listing->body.buffer.count);
}

static void listing_deinit(struct snapshot_job *snapshot)
{
	writer_deinit(&((struct discovery_request *)snapshot)->body);
}

static const struct snapshot_job_type listing_type = {list_targets, listing_finish, listing_deinit};

static void abandon(struct client **holder)
{
	container_of(holder, struct discovery_request, client)->snapshot.abandoned = true;
}

void serve_targets(struct client *client, void *context)
{
	const struct evkeyvalq *headers = evhttp_request_get_input_headers(client->request);
	struct discovery_request *listing = calloc(1, sizeof(*listing));
	struct agent *agent = context;

	if (!listing) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return;
	}
	listing->snapshot.type = &listing_type;
	listing->body = writer_to_memory();
	snprintf(listing->address, sizeof(listing->address), "%s",
		 evhttp_find_header(headers, "Host"));
	if (client_hold(client, &listing->client, 0, abandon))
		collector_thread_submit(agent->collector_thread, &listing->snapshot);
	else
		snapshot_job_destroy(&listing->snapshot);
}
