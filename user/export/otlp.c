#include "export/otlp.h"

#include <ctype.h>
#include <stdio.h>

#include "export/otlp_dictionary.h"

static int compare_rows(const struct profile_sample *a, const struct profile_sample *b)
{
	return COMPARE(a->task, b->task) ?: COMPARE(a->stack, b->stack);
}

static int compare_samples(const void *left, const void *right)
{
	const struct profile_sample *a = left, *b = right;

	return compare_rows(a, b) ?: COMPARE(a->time, b->time);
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
static void write_description(struct otlp_dictionary *dictionary, const struct profile_event *event,
			      struct writer *out)
{
	const struct profile_info *info = &dictionary->profile->info;
	const char *unit = quantity_name_or(event_quantity(event), "count");
	bool is_cpu = event_is_timer(event);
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

/*
 * Elastic stores a CPU sample for each timestamp, and Pyroscope refuses more than one value.
 * Timestamps without values suit both: each then counts once.
 */
static void write_timestamps(const struct profile_info *info, const struct profile_sample *row,
			     const struct profile_sample *end, struct writer *sample)
{
	CLEANUP(writer_deinit) struct writer list = writer_to_memory();

	for (; row < end; row++) {
		uint64_t within = MAX(MIN(row->time, info->end - 1), info->start);
		uint64_t time = info->wall_start + (within - info->start);

		for (uint64_t i = 0; i < row->weight && !list.error; i++)
			writer_bytes(&list, &time, sizeof(time));
	}
	proto_nest(sample, OTLP_SAMPLE_TIMESTAMPS, &list);
}

static void write_total(const struct profile_event *event, const struct profile_sample *row,
			const struct profile_sample *end, struct writer *sample)
{
	CLEANUP(writer_deinit) struct writer list = writer_to_memory();
	uint64_t weight = 0;

	for (; row < end; row++)
		weight += row->weight;
	writer_uleb(&list, event_amount(event, weight));
	proto_nest(sample, OTLP_SAMPLE_VALUES, &list);
}

static void write_labels(struct otlp_dictionary *dictionary, const struct profile_task *task,
			 struct writer *sample)
{
	struct label_set set;

	label_set_read(&set, profile_string(dictionary->profile, task->program_labels));

	struct span_link link = span_link_of(&set);

	for (const struct label *label = set.items; label < set.items + set.count; label++) {
		if (!link.trace || (label != link.trace && label != link.span))
			otlp_add_attribute(dictionary, sample, OTLP_SAMPLE_ATTRIBUTES, label->key,
					   label->value);
	}
	proto_number(sample, OTLP_SAMPLE_LINK, otlp_link(dictionary, link));
}

/* The samples from `row` to before `end` have one thread and one stack. */
static void write_sample(struct otlp_dictionary *dictionary, const struct profile_sample *row,
			 const struct profile_sample *end, struct writer *out)
{
	CLEANUP(writer_deinit) struct writer sample = writer_to_memory();
	const struct bd_profile *profile = dictionary->profile;

	proto_number(&sample, OTLP_SAMPLE_STACK, otlp_stack(dictionary, row->stack));
	otlp_add_attribute(dictionary, &sample, OTLP_SAMPLE_ATTRIBUTES, "thread.name",
			   profile_string(profile, profile->tasks.items[row->task].comm));
	write_labels(dictionary, &profile->tasks.items[row->task], &sample);
	if (event_is_timer(profile->events.items))
		write_timestamps(&profile->info, row, end, &sample);
	else
		write_total(profile->events.items, row, end, &sample);
	proto_nest(out, OTLP_PROFILE_SAMPLE, &sample);
}

static void write_pair(struct writer *out, const char *key, const char *text)
{
	CLEANUP(writer_deinit) struct writer pair = writer_to_memory();

	if (!*text)
		return;
	proto_bytes(&pair, OTLP_PAIR_KEY, key, strlen(key));
	otlp_value(&pair, text);
	proto_nest(out, OTLP_RESOURCE_ATTRIBUTE, &pair);
}

static void write_resource(const struct bd_profile *profile, const struct otlp_origin *origin,
			   struct writer *out)
{
	const struct profile_task process = profile->tasks.items[0];
	CLEANUP(writer_deinit) struct writer resource = writer_to_memory();
	const char *service = profile_string(profile, otlp_service_name(&process));
	const struct {
		const char *key;
		string_id value;
	} pairs[] = {
		{"process.title", process.process_name},
		{"container.id", process.container_id},
		{"container.name", process.container_name},
		{"container.image.name", process.image},
		{"k8s.container.name", process.pod ? process.container_name : 0},
		{"k8s.pod.name", process.pod},
		{"k8s.namespace.name", process.pod_namespace},
	};

	service = origin->service ? origin->service : service;
	write_pair(&resource, "service.name", *service ? service : "unknown_service");
	write_pair(&resource, "process.executable.name", origin->executable);
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		write_pair(&resource, pairs[i].key, profile_string(profile, pairs[i].value));
	for (size_t i = 0; i < origin->label_count; i++)
		write_pair(&resource, origin->labels[i].name, origin->labels[i].value);
	for_each_host_label(label, profile_string(profile, process.labels))
		write_pair(&resource, label.key, label.value);
	proto_nest(out, OTLP_GROUP_SUBJECT, &resource);
}

/* The samples are sorted by thread and stack. */
static void write_scope(struct otlp_dictionary *dictionary, const struct profile_sample *samples,
			size_t count, struct writer *out)
{
	CLEANUP(writer_deinit) struct writer scope = writer_to_memory();
	CLEANUP(writer_deinit) struct writer inner = writer_to_memory();

	proto_bytes(&inner, OTLP_SCOPE_NAME, "backdraft", strlen("backdraft"));
	proto_bytes(&inner, OTLP_SCOPE_VERSION, bd_version(), strlen(bd_version()));
	proto_nest(&scope, OTLP_GROUP_SUBJECT, &inner);
	write_description(dictionary, dictionary->profile->events.items, &inner);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && !compare_rows(&samples[start], &samples[end]))
			end++;
		write_sample(dictionary, &samples[start], &samples[end], &inner);
	}
	proto_nest(&scope, OTLP_GROUP_CONTENTS, &inner);
	proto_nest(out, OTLP_GROUP_CONTENTS, &scope);
}

int otlp_write(const struct bd_profile *profile, const struct otlp_origin *origin,
	       struct writer *out)
{
	CLEANUP(otlp_dictionary_deinit) struct otlp_dictionary dictionary = {0};
	CLEANUP(writer_deinit) struct writer group = writer_to_memory();
	size_t count = profile->samples.count;
	AUTO_FREE struct profile_sample *samples = calloc(count, sizeof(*samples));

	if (!samples || otlp_dictionary_init(&dictionary, profile))
		return -ENOMEM;
	memcpy(samples, profile->samples.items, count * sizeof(*samples));
	qsort(samples, count, sizeof(*samples), compare_samples);
	write_resource(profile, origin, &group);
	write_scope(&dictionary, samples, count, &group);
	proto_nest(out, OTLP_REQUEST_RESOURCE, &group);
	return otlp_dictionary_write(&dictionary, out);
}
