#include "export/otlp.h"

#include <ctype.h>
#include <stdio.h>

#include "export/measure.h"
#include "export/otlp_dictionary.h"

#define WIRE_FIXED64 1

static struct profile_task process_of(const struct bd_profile *profile, const struct total *row)
{
	struct profile_task task = profile->tasks.items[row->task];

	task.process_name = task.process_name ? task.process_name : task.comm;
	task.tid = task.comm = task.cgroup = 0;
	return task;
}

static int compare_processes(const struct bd_profile *profile, const struct total *a,
			     const struct total *b)
{
	struct profile_task first = process_of(profile, a), second = process_of(profile, b);

	return memcmp(&first, &second, sizeof(first));
}

static int compare_rows(const void *left, const void *right, void *profile)
{
	const struct total *a = left, *b = right;
	int order = compare_processes(profile, a, b);

	return order ? order : COMPARE(a->event, b->event);
}

void otlp_type_name(char *out, size_t capacity, const char *event)
{
	snprintf(out, capacity, "%s%s", !*event || isdigit((unsigned char)*event) ? "_" : "",
		 event);
	for (; *out; out++)
		*out = isascii(*out) && isalnum(*out) ? *out : '_';
}

static void write_type(struct otlp_dictionary *dictionary, struct writer *out, unsigned int field,
		       const char *name, const char *unit)
{
	CLEANUP(writer_deinit) struct writer type = writer_to_memory();

	proto_number(&type, OTLP_TYPE_NAME, otlp_string(dictionary, name));
	proto_number(&type, OTLP_TYPE_UNIT, otlp_string(dictionary, unit));
	proto_nest(out, field, &type);
}

/* Receivers know a CPU profile by its counting samples, with a period in CPU nanoseconds. */
static bool counts_cpu_samples(const struct profile_event *event)
{
	return event->unit == UNIT_SAMPLES && event_measures_time(event);
}

static void write_description(struct otlp_dictionary *dictionary, const struct profile_event *event,
			      struct writer *out)
{
	const struct profile_info *info = &dictionary->profile->info;
	const char *unit = event_measures_time(event) ? "nanoseconds" : "count";
	bool is_cpu = counts_cpu_samples(event);
	char name[256];

	otlp_type_name(name, sizeof(name), profile_string(dictionary->profile, event->name));
	write_type(dictionary, out, OTLP_PROFILE_TYPE, is_cpu ? "samples" : name,
		   is_cpu ? "count" : unit);
	writer_uleb(out, OTLP_PROFILE_TIME << 3 | WIRE_FIXED64);
	writer_bytes(out, &info->wall_start, sizeof(info->wall_start));
	proto_number(out, OTLP_PROFILE_DURATION, info->end - MIN(info->start, info->end));
	write_type(dictionary, out, OTLP_PROFILE_PERIOD_TYPE, is_cpu ? "cpu" : name, unit);
	proto_number(out, OTLP_PROFILE_PERIOD, event_amount(event, 1));
}

static void write_sample(struct otlp_dictionary *dictionary, const struct total *row,
			 struct writer *out)
{
	CLEANUP(writer_deinit) struct writer sample = writer_to_memory();
	CLEANUP(writer_deinit) struct writer list = writer_to_memory();
	const struct bd_profile *profile = dictionary->profile;
	const struct profile_event *event = &profile->events.items[row->event];
	const struct profile_task *task = &profile->tasks.items[row->task];

	proto_number(&sample, OTLP_SAMPLE_STACK, otlp_stack(dictionary, row->stack));
	if (task->comm)
		writer_uleb(&list, otlp_attribute(dictionary, "thread.name",
						  profile_string(profile, task->comm), 0));
	writer_uleb(&list, otlp_attribute(dictionary, "thread.id", NULL, task->tid));
	proto_nest(&sample, OTLP_SAMPLE_ATTRIBUTES, &list);
	writer_uleb(&list,
		    counts_cpu_samples(event) ? row->weight : event_amount(event, row->weight));
	proto_nest(&sample, OTLP_SAMPLE_VALUES, &list);
	proto_nest(out, OTLP_PROFILE_SAMPLE, &sample);
}

static void write_pair(struct writer *out, const char *key, const char *text, uint64_t number)
{
	CLEANUP(writer_deinit) struct writer pair = writer_to_memory();

	if (text && !*text)
		return;
	proto_bytes(&pair, OTLP_PAIR_KEY, key, strlen(key));
	otlp_value(&pair, text, number);
	proto_nest(out, OTLP_RESOURCE_ATTRIBUTE, &pair);
}

static void write_resource(const struct bd_profile *profile, const struct otlp_origin *origin,
			   struct profile_task process, struct writer *out)
{
	CLEANUP(writer_deinit) struct writer resource = writer_to_memory();
	const char *service = profile_string(profile, otlp_service_name(&process));
	const struct {
		const char *key;
		string_id value;
	} pairs[] = {
		{"process.executable.name", process.process_name},
		{"container.id", process.container_id},
		{process.pod ? "k8s.container.name" : "container.name", process.container_name},
		{"k8s.pod.name", process.pod},
		{"k8s.namespace.name", process.pod_namespace},
	};

	service = origin->service ? origin->service : service;
	write_pair(&resource, "service.name", *service ? service : "unknown_service", 0);
	write_pair(&resource, "process.pid", NULL, process.pid);
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		write_pair(&resource, pairs[i].key, profile_string(profile, pairs[i].value), 0);
	for (size_t i = 0; i < origin->label_count; i++)
		write_pair(&resource, origin->labels[i].name, origin->labels[i].value, 0);
	proto_nest(out, OTLP_GROUP_SUBJECT, &resource);
}

/* The rows are one process's, in order of event. */
static void write_scope(struct otlp_dictionary *dictionary, const struct total *row,
			const struct total *end, struct writer *out)
{
	CLEANUP(writer_deinit) struct writer scope = writer_to_memory();
	CLEANUP(writer_deinit) struct writer inner = writer_to_memory();

	proto_bytes(&inner, OTLP_SCOPE_NAME, "backdraft", strlen("backdraft"));
	proto_bytes(&inner, OTLP_SCOPE_VERSION, bd_version(), strlen(bd_version()));
	proto_nest(&scope, OTLP_GROUP_SUBJECT, &inner);
	while (row < end) {
		uint16_t event = row->event;

		write_description(dictionary, &dictionary->profile->events.items[event], &inner);
		for (; row < end && row->event == event; row++)
			write_sample(dictionary, row, &inner);
		proto_nest(&scope, OTLP_GROUP_CONTENTS, &inner);
	}
	proto_nest(out, OTLP_GROUP_CONTENTS, &scope);
}

int otlp_write(const struct bd_profile *profile, const struct otlp_origin *origin,
	       struct writer *out)
{
	CLEANUP(otlp_dictionary_deinit) struct otlp_dictionary dictionary = {0};
	CLEANUP(writer_deinit) struct writer group = writer_to_memory();
	CLEANUP(totals_free) total_list rows = {0};

	if (otlp_dictionary_init(&dictionary, profile) || totals_sum(profile, &rows))
		return -ENOMEM;
	if (rows.count)
		qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_rows, (void *)profile);
	for (size_t start = 0, end = 0; start < rows.count; start = end) {
		const struct total *first = &rows.items[start];

		while (end < rows.count && !compare_processes(profile, first, &rows.items[end]))
			end++;
		write_resource(profile, origin, process_of(profile, first), &group);
		write_scope(&dictionary, first, &rows.items[end], &group);
		proto_nest(out, OTLP_REQUEST_RESOURCE, &group);
	}
	return otlp_dictionary_write(&dictionary, out);
}
