/*
 * pprof's profile.proto, gzipped. A frame is a location and a module is a mapping, both at their
 * link-time addresses. The task goes into labels. Each event has its own columns of values.
 */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "analysis/frame_names.h"
#include "analysis/modules.h"
#include "analysis/totals.h"
#include "base/error.h"
#include "base/intern.h"
#include "export/export.h"
#include "export/gzip.h"
#include "export/protobuf.h"
#include "profile/coverage.h"
#include "profile/labels.h"
#include "recording/pprof_fields.h"

struct pprof_function {
	string_id name, system_name, file;
};

/* One of the values that every sample has. */
struct value_column {
	string_id name, unit;
	uint16_t event;
	bool is_amount; /* see event_amount(); otherwise the plain weight */
};

struct pprof {
	const struct bd_profile *profile;
	struct frame_names frame_names;
	struct gzip gzip;
	struct writer message, inner;
	struct strings strings;
	VEC(struct value_column) columns;
	VEC(struct pprof_function) functions;
	struct hash_index function_index;
	uint32_t *mapping_ids;	  /* by module; Parca wants every table's ids to run 1, 2, 3 */
	struct writer labels;	  /* every task's labels, encoded */
	VEC(size_t) label_starts; /* one more than there are tasks */
	bool failed;		  /* for want of memory */
};

static void pprof_deinit(struct pprof *pprof)
{
	frame_names_deinit(&pprof->frame_names);
	gzip_deinit(&pprof->gzip);
	writer_deinit(&pprof->message);
	writer_deinit(&pprof->inner);
	strings_deinit(&pprof->strings);
	vec_free(&pprof->columns);
	vec_free(&pprof->functions);
	index_deinit(&pprof->function_index);
	free(pprof->mapping_ids);
	writer_deinit(&pprof->labels);
	vec_free(&pprof->label_starts);
}

static string_id text_id(struct pprof *pprof, const char *text)
{
	int id = strings_intern(&pprof->strings, text);

	pprof->failed |= id < 0;
	return MAX(id, 0);
}

static string_id copied_id(struct pprof *pprof, string_id id)
{
	return text_id(pprof, profile_string(pprof->profile, id));
}

static void end_message(struct pprof *pprof, unsigned int field)
{
	proto_nest(&pprof->gzip.plain, field, &pprof->message);
	gzip_step(&pprof->gzip);
}

/* Servers refuse a type with punctuation, and pprof cannot tell apart two of one name. */
static void add_column(struct pprof *pprof, const char *stem, const char *suffix, const char *unit,
		       struct value_column column)
{
	size_t known = strings_count(&pprof->strings);
	char name[256];

	snprintf(name, sizeof(name), "%.200s%s", stem, suffix);
	for (char *at = name; *at; at++) {
		if (!isascii(*at) || !isalnum(*at))
			*at = '_';
	}
	column.name = text_id(pprof, name);
	if (column.name < known) {
		snprintf(name + strlen(name), 24, "_%zu", pprof->columns.count);
		column.name = text_id(pprof, name);
	}
	column.unit = text_id(pprof, unit);
	pprof->failed |= vec_push(&pprof->columns, column) != 0;
}

/* The first timer and the memory events get the names that Go gives them, which tools look for. */
static void add_columns(struct pprof *pprof)
{
	const struct bd_profile *profile = pprof->profile;
	bool has_cpu = false;

	for (size_t i = 0; i < profile->events.count; i++) {
		const struct profile_event *event = &profile->events.items[i];
		const char *name = profile_string(profile, event->name);
		const char *unit = quantity_name_or(event_quantity(event), "count");
		struct value_column plain = {.event = i}, amount = {.event = i, .is_amount = true};

		if (event_is_timer(event) && !has_cpu) {
			add_column(pprof, "samples", "", "count", plain);
			name = "cpu";
			has_cpu = true;
		} else if (event_weighs_bytes(event)) {
			name = event_is_heap(event) ? "inuse_space" : "alloc_space";
		} else if (event_counts_samples(event) && event->period > 1) {
			add_column(pprof, name, "_samples", "count", plain);
		}
		add_column(pprof, name, "", unit, amount);
	}
}

static void write_type(struct pprof *pprof, unsigned int field, const struct value_column *column)
{
	proto_number(&pprof->message, TYPE_NAME, column->name);
	proto_number(&pprof->message, TYPE_UNIT, column->unit);
	end_message(pprof, field);
}

static void write_types(struct pprof *pprof)
{
	struct writer *out = &pprof->gzip.plain;

	add_columns(pprof);
	vec_for_each(column, &pprof->columns) {
		write_type(pprof, PROFILE_SAMPLE_TYPE, column);
		if (column->event == 0 && column->is_amount) {
			write_type(pprof, PROFILE_PERIOD_TYPE, column);
			proto_number(out, PROFILE_PERIOD,
				     event_amount(pprof->profile->events.items, 1));
			proto_number(out, PROFILE_DEFAULT_TYPE, column->name);
		}
	}
}

static void write_description(struct pprof *pprof)
{
	const struct bd_profile *profile = pprof->profile;
	struct writer *out = &pprof->gzip.plain;
	char comment[256];

	proto_number(out, PROFILE_TIME, profile->info.wall_start);
	proto_number(out, PROFILE_DURATION, profile_covered_ns(profile));
	vec_for_each(event, &profile->events) {
		if (!event_lost(event))
			continue;
		snprintf(comment, sizeof(comment), "%.200s: %" PRIu64 " lost",
			 profile_string(profile, event->name), event_lost(event));
		proto_number(out, PROFILE_COMMENT, text_id(pprof, comment));
	}
	if (profile->info.incomplete)
		proto_number(out, PROFILE_COMMENT, text_id(pprof, COMMENT_INCOMPLETE));
	if (profile_missing_ns(profile) >= COVERAGE_SLACK_NS)
		proto_number(out, PROFILE_COMMENT,
			     text_id(pprof, "The span is only partly covered"));
}

static void add_label(struct pprof *pprof, const char *key, unsigned int field, uint64_t value)
{
	if (value) {
		proto_number(&pprof->inner, LABEL_KEY, text_id(pprof, key));
		proto_number(&pprof->inner, field, value);
		proto_nest(&pprof->labels, SAMPLE_LABEL, &pprof->inner);
	}
}

/* A program cannot pass itself off as another container by its choice of keys. */
static void add_own_label(struct pprof *pprof, const char *key, const char *value)
{
	char name[STRING_MAX + sizeof(LABEL_RENAMED)];

	snprintf(name, sizeof(name), "%s%s",
		 host_labels_have(RESERVED_LABELS, key) ? LABEL_RENAMED : "", key);
	add_label(pprof, name, LABEL_TEXT, text_id(pprof, value));
}

/* Ids are written as numbers, since a server makes a series of each value of a text label. */
static void encode_labels(struct pprof *pprof)
{
	pprof->failed |= vec_push(&pprof->label_starts, 0) != 0;
	vec_for_each(task, &pprof->profile->tasks) {
		add_label(pprof, "thread", LABEL_TEXT, copied_id(pprof, task->comm));
		add_label(pprof, "process", LABEL_TEXT, copied_id(pprof, task->process_name));
		add_label(pprof, "container", LABEL_TEXT, copied_id(pprof, task->container_name));
		add_label(pprof, "container_id", LABEL_TEXT, copied_id(pprof, task->container_id));
		add_label(pprof, "pod", LABEL_TEXT, copied_id(pprof, task->pod));
		add_label(pprof, "namespace", LABEL_TEXT, copied_id(pprof, task->pod_namespace));
		add_label(pprof, "cgroup", LABEL_TEXT, copied_id(pprof, task->cgroup));
		for_each_label(label, pprof->profile, task)
			add_own_label(pprof, label.key, label.value);
		add_label(pprof, "pid", LABEL_NUMBER, task->pid);
		add_label(pprof, "tid", LABEL_NUMBER, task->tid);
		pprof->failed |= vec_push(&pprof->label_starts, pprof->labels.buffer.count) != 0;
	}
	pprof->failed |= pprof->labels.error != 0;
}

/* A frame's location has the frame's index plus one as its id. This one comes after those. */
static uint64_t truncated_location(const struct pprof *pprof)
{
	return pprof->profile->frames.count + 1;
}

static void write_sample(struct pprof *pprof, const struct total *total)
{
	const struct bd_profile *profile = pprof->profile;
	const struct profile_stack *stack = &profile->stacks.items[total->stack];
	const uint32_t *frames = profile_stack_frames(profile, stack);
	const size_t *labels = &pprof->label_starts.items[total->task];
	uint64_t amount = event_amount(&profile->events.items[total->event], total->weight);

	for (size_t i = 0; i < stack->depth; i++)
		writer_uleb(&pprof->inner, frames[i] + 1ULL);
	if (stack->cut != BD_CUT_NONE)
		writer_uleb(&pprof->inner, truncated_location(pprof));
	proto_nest(&pprof->message, SAMPLE_LOCATIONS, &pprof->inner);

	vec_for_each(column, &pprof->columns) {
		uint64_t value = column->is_amount ? amount : total->weight;

		writer_uleb(&pprof->inner, column->event == total->event ? value : 0);
	}
	proto_nest(&pprof->message, SAMPLE_VALUES, &pprof->inner);

	if (labels[1] > labels[0])
		writer_bytes(&pprof->message, pprof->labels.buffer.items + labels[0],
			     labels[1] - labels[0]);
	end_message(pprof, PROFILE_SAMPLE);
}

static void write_mappings(struct pprof *pprof, const total_list *totals,
			   struct module_range *mappings)
{
	struct writer *message = &pprof->message;

	/* pprof takes the first mapping for the subject of the profile. */
	module_ranges_sort(pprof->profile, totals, mappings);
	for (const struct module_range *mapping = mappings; mapping->module; mapping++) {
		const struct profile_module *module =
			&pprof->profile->modules.items[mapping->module];

		pprof->mapping_ids[mapping->module] = mapping - mappings + 1;
		proto_number(message, MAPPING_ID, pprof->mapping_ids[mapping->module]);
		proto_number(message, MAPPING_START, mapping->start);
		proto_number(message, MAPPING_LIMIT, mapping->limit);
		proto_number(message, MAPPING_OFFSET, mapping->file_offset);
		proto_number(message, MAPPING_PATH, copied_id(pprof, module->path));
		proto_number(message, MAPPING_BUILD_ID, copied_id(pprof, module->build_id));
		/* Otherwise pprof names a stripped file from whatever is at its path. */
		proto_number(message, MAPPING_HAS_FUNCTIONS, true);
		proto_number(message, MAPPING_HAS_FILES, mapping->has_lines);
		proto_number(message, MAPPING_HAS_LINES, mapping->has_lines);
		proto_number(message, MAPPING_HAS_INLINES, mapping->has_lines);
		end_message(pprof, PROFILE_MAPPING);
	}
}

static void add_line(struct pprof *pprof, frame_name_id frame_name, struct profile_line line)
{
	struct pprof_function function = {
		.name = text_id(pprof, frame_name_text(&pprof->frame_names, frame_name)),
		.file = copied_id(pprof, line.file)};
	int at;

	/* Where the two names are equal, pprof cuts whatever is in brackets out of them. */
	if (line.system_name != line.name)
		function.system_name = copied_id(pprof, line.system_name);
	at = vec_intern(&pprof->functions, &pprof->function_index, &function);
	pprof->failed |= at < 0;
	proto_number(&pprof->inner, LINE_FUNCTION, MAX(at, 0) + 1ULL);
	proto_number(&pprof->inner, LINE_NUMBER, line.line);
	proto_nest(&pprof->message, LOCATION_LINE, &pprof->inner);
}

static void write_locations(struct pprof *pprof)
{
	const struct bd_profile *profile = pprof->profile;

	for (uint32_t index = 0; index < profile->frames.count; index++) {
		const struct profile_frame *frame = &profile->frames.items[index];
		struct frame_name_span span = frame_names_of_frame(&pprof->frame_names, index);

		proto_number(&pprof->message, LOCATION_ID, index + 1ULL);
		proto_number(&pprof->message, LOCATION_MAPPING, pprof->mapping_ids[frame->module]);
		proto_number(&pprof->message, LOCATION_ADDRESS, frame->address);
		for (size_t i = span.count; i-- > 0;)
			add_line(pprof, span.items[i], profile_frame_line(profile, frame, i));
		end_message(pprof, PROFILE_LOCATION);
	}
	proto_number(&pprof->message, LOCATION_ID, truncated_location(pprof));
	add_line(pprof, FRAME_NAME_TRUNCATED, (struct profile_line){0});
	end_message(pprof, PROFILE_LOCATION);
}

static void write_functions_and_strings(struct pprof *pprof)
{
	vec_for_each(function, &pprof->functions) {
		proto_number(&pprof->message, FUNCTION_ID, function - pprof->functions.items + 1);
		proto_number(&pprof->message, FUNCTION_NAME, function->name);
		proto_number(&pprof->message, FUNCTION_SYSTEM_NAME, function->system_name);
		proto_number(&pprof->message, FUNCTION_FILE, function->file);
		end_message(pprof, PROFILE_FUNCTION);
	}
	for (string_id id = 0; id < strings_count(&pprof->strings); id++) {
		writer_text(&pprof->message, strings_get(&pprof->strings, id));
		end_message(pprof, PROFILE_STRING);
	}
}

int export_pprof(const struct bd_profile *profile, const struct bd_write_options *options,
		 struct writer *out, struct bd_error *error)
{
	AUTO_VEC total_list totals = {0};
	AUTO_FREE struct module_range *mappings = module_ranges(profile);
	CLEANUP(pprof_deinit)
	struct pprof pprof = {
		.profile = profile,
		.message = writer_to_memory(),
		.inner = writer_to_memory(),
		.mapping_ids = calloc(profile->modules.count, sizeof(uint32_t)),
		.labels = writer_to_memory(),
	};

	if (gzip_init(&pprof.gzip, out) || !pprof.mapping_ids || !mappings ||
	    frame_names_init(&pprof.frame_names, profile, 0, options->no_inline) ||
	    totals_sum(profile, &totals))
		return fail_no_memory(error);
	write_types(&pprof);
	write_description(&pprof);
	encode_labels(&pprof);
	if (pprof.failed)
		return fail_no_memory(error);

	vec_for_each(total, &totals)
		write_sample(&pprof, total);
	write_mappings(&pprof, &totals, mappings);
	write_locations(&pprof);
	write_functions_and_strings(&pprof);
	return pprof.failed || gzip_finish(&pprof.gzip) ? fail_no_memory(error) : 0;
}
