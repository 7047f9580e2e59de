/* /values: what a span holds for each filter to select. */
#include <inttypes.h>

#include "command/agent/past.h"
#include "command/input/values.h"
#include "export/json.h"

#define VALUES_LISTED 200
#define LABELS_LISTED 40

struct values_request {
	struct past past;
	struct past_cover cover;
	struct writer body;
};

/* Writes the rest of an object whose first members have been written. */
static void write_values(const struct filter_values *values, struct writer *out)
{
	writer_printf(out, ", \"count\": %zu, \"values\": [", values->ranked.count);
	for (size_t i = 0; i < MIN(values->ranked.count, VALUES_LISTED); i++) {
		const struct filter_value *value = &values->ranked.items[i];

		writer_text(out, i ? ", {\"value\": " : "{\"value\": ");
		json_quote(out, strings_get(&values->texts, value->text));
		writer_printf(out, ", \"samples\": %" PRIu64 "}", value->samples);
	}
	writer_text(out, "]}");
}

static int write_filters(const struct bd_profile *profile, struct writer *out)
{
	static const char *const names[FIELD_LABEL] = {
		[FIELD_PID] = "pid", [FIELD_COMM] = "comm",   [FIELD_CONTAINER] = "container",
		[FIELD_POD] = "pod", [FIELD_EVENT] = "event",
	};

	for (enum filter_field field = 0; field < FIELD_LABEL; field++) {
		CLEANUP(filter_values_deinit) struct filter_values values;

		if (filter_values_init(&values, profile, field, NULL))
			return -ENOMEM;
		writer_printf(out, "%s\n{\"filter\": \"%s\"", field ? "," : "", names[field]);
		write_values(&values, out);
	}
	return 0;
}

static int write_labels(const struct bd_profile *profile, struct writer *out)
{
	CLEANUP(filter_values_deinit) struct filter_values keys;

	if (filter_values_of_label(&keys, profile, NULL))
		return -ENOMEM;
	for (size_t i = 0; i < MIN(keys.ranked.count, LABELS_LISTED); i++) {
		const char *key = strings_get(&keys.texts, keys.ranked.items[i].text);
		CLEANUP(filter_values_deinit) struct filter_values values;

		if (filter_values_of_label(&values, profile, key))
			return -ENOMEM;
		writer_text(out, ",\n{\"filter\": \"label\", \"key\": ");
		json_quote(out, key);
		write_values(&values, out);
	}
	return 0;
}

static int values_work(struct snapshot_job *snapshot)
{
	struct values_request *asked = (struct values_request *)snapshot;
	struct writer *out = &asked->body;
	int err = past_select(&asked->past);

	if (err)
		return err;
	asked->cover = past_cover_of(snapshot->profile);
	writer_printf(out, "{\"samples\": %" PRIu64 ", \"filters\": [", asked->cover.samples);
	err = write_filters(snapshot->profile, out) ?: write_labels(snapshot->profile, out);
	writer_text(out, "]}\n");
	return err || writer_flush(out) ? fail_no_memory(&snapshot->error) : 0;
}

static void values_finish(struct snapshot_job *snapshot)
{
	struct values_request *asked = (struct values_request *)snapshot;

	if (!past_may_answer(&asked->past))
		return;
	past_add_headers(asked->past.client, &asked->cover);
	client_answer(asked->past.client, "application/json", asked->body.buffer.items,
		      asked->body.buffer.count);
}

static void values_deinit(struct snapshot_job *snapshot)
{
	past_deinit((struct past *)snapshot);
	writer_deinit(&((struct values_request *)snapshot)->body);
}

void serve_values(struct client *client, void *context)
{
	static const struct snapshot_job_type type = {values_work, values_finish, values_deinit};
	struct values_request *asked = calloc(1, sizeof(*asked));
	struct bd_error error;

	if (!asked) {
		client_refuse(client, REFUSE_FAILED, "out of memory");
		return;
	}

	const struct option_group groups[] = {
		{NULL, last_options, &asked->past},
		{NULL, span_options, &asked->past.selection},
		{NULL, filter_options, &asked->past.selection},
		{0},
	};

	asked->past.snapshot.type = &type;
	asked->body = writer_to_memory();
	if (past_parse(&asked->past, client, groups, PAST_PARAMETERS, &error))
		past_refuse(&asked->past, client, &error);
	else
		past_serve(&asked->past, context, client);
}
