/* When a filter leaves no samples: which part of it is to blame, and what the profile does hold. */

#include "base/error.h"
#include "base/text.h"
#include "base/writer.h"
#include "command/input/input.h"
#include "profile/labels.h"

#define LISTED 8

enum filter_field {
	FIELD_PID,
	FIELD_COMM,
	FIELD_CONTAINER,
	FIELD_POD,
	FIELD_EVENT,
	FIELD_LABEL,
	FIELDS,
};

/* The label that `wanted` begins with, or else the keys that the task does have. */
static void spell_labels(const struct bd_profile *profile, const struct profile_task *task,
			 const char *wanted, char *text, size_t size)
{
	for_each_label(label, profile, task) {
		size_t used = strlen(text);

		if (text_starts_with(wanted, label.key) && wanted[strlen(label.key)] == '=') {
			snprintf(text, size, "%s=%s", label.key, label.value);
			return;
		}
		snprintf(text + used, size - used, "%s%s=*", used ? "," : "", label.key);
	}
}

/* What a user would type to select the sample; "" if nothing would. */
static void spell(const struct bd_profile *profile, const struct profile_sample *sample,
		  enum filter_field field, const char *wanted, char *text, size_t size)
{
	const struct profile_task *task = &profile->tasks.items[sample->task];

	*text = '\0';
	if (field == FIELD_PID && task->pid)
		snprintf(text, size, "%u (%s)", task->pid,
			 profile_string(profile, task->process_name ?: task->comm));
	else if (field == FIELD_COMM)
		snprintf(text, size, "%s", profile_string(profile, task->comm));
	else if (field == FIELD_CONTAINER && task->container_name)
		snprintf(text, size, "%s", profile_string(profile, task->container_name));
	else if (field == FIELD_CONTAINER)
		snprintf(text, size, "%.12s", profile_string(profile, task->container_id));
	else if (field == FIELD_POD && task->pod)
		snprintf(text, size, "%s%s%s", profile_string(profile, task->pod_namespace),
			 task->pod_namespace ? "/" : "", profile_string(profile, task->pod));
	else if (field == FIELD_EVENT)
		snprintf(text, size, "%s",
			 profile_string(profile, profile->events.items[sample->event].name));
	else if (field == FIELD_LABEL)
		spell_labels(profile, task, wanted, text, size);
}

/* The most sampled first. */
static void list_values(const struct bd_profile *profile, enum filter_field field,
			const char *wanted, struct writer *list)
{
	CLEANUP(strings_deinit) struct strings values = {0};
	AUTO_FREE size_t *samples = calloc(profile->samples.count + 1, sizeof(*samples));
	size_t left;

	for (size_t i = 0; samples && i < profile->samples.count; i++) {
		char text[48];
		int id;

		spell(profile, &profile->samples.items[i], field, wanted, text, sizeof(text));
		id = strings_intern(&values, text);
		if (id > 0)
			samples[id] += MAX(sample_count(&profile->samples.items[i]), 1);
	}
	left = strings_count(&values) - 1;
	for (size_t listed = 0; left && listed < LISTED; listed++, left--) {
		size_t best = 0;

		for (size_t id = 1; id < strings_count(&values); id++)
			best = samples[id] > samples[best] ? id : best;
		writer_printf(list, "%s%s", listed ? ", " : "", strings_get(&values, best));
		samples[best] = 0;
	}
	if (left)
		writer_printf(list, " and %zu more", left);
	if (strings_count(&values) == 1)
		writer_text(list, "none");
}

static bool matches_nothing(const struct bd_profile *profile, struct bd_filter filter)
{
	struct bd_profile *filtered;
	bool nothing;

	filter.size = sizeof(filter);
	nothing = !bd_profile_filter(profile, &filter, &filtered, NULL) && !filtered->samples.count;
	bd_profile_destroy(filtered);
	return nothing;
}

int input_filter_explain(const struct input_filter *selection, const struct bd_filter *filter,
			 const struct input *input, struct bd_error *error)
{
	const struct {
		const char *option, *plural;
		const char *const *values;
		struct bd_filter alone;
	} parts[FIELDS] = {
		[FIELD_PID] = {"--pid", "processes", NULL, {.pids = filter->pids}},
		[FIELD_COMM] = {"--comm", "threads", filter->comms, {.comms = filter->comms}},
		[FIELD_CONTAINER] = {"--container",
				     "containers",
				     filter->containers,
				     {.containers = filter->containers}},
		[FIELD_POD] = {"--pod", "pods", filter->pods, {.pods = filter->pods}},
		[FIELD_EVENT] = {"--event", "events", filter->events, {.events = filter->events}},
		[FIELD_LABEL] = {"--label",
				 "labels",
				 filter->label_sets,
				 {.label_sets = filter->label_sets}},
	};
	const struct profile_info *whole = &input->whole;

	if (!input->all_samples && input->profile->aux.chunks.count)
		return fail(error, -ENODATA,
			    "no trace in %s passes the filters: --aux lists its threads",
			    input->name);
	if (!input->all_samples)
		return fail(error, -ENODATA, "%s holds no samples", input->name);
	for (enum filter_field field = 0; field < FIELDS; field++) {
		CLEANUP(writer_deinit) struct writer list = writer_to_memory();

		if (!matches_nothing(input->profile, parts[field].alone))
			continue;
		for (size_t i = 0; parts[field].values && parts[field].values[i]; i++)
			writer_printf(&list, "%s%s", i ? " or " : " ", parts[field].values[i]);
		writer_printf(&list, "; its %s: ", parts[field].plural);
		list_values(input->profile, field, parts[field].values ? *parts[field].values : "",
			    &list);
		return fail(error, -ENODATA, "no sample in %s matches %s%.*s", input->name,
			    parts[field].option, (int)list.buffer.count, list.buffer.items);
	}
	if (matches_nothing(input->profile,
			    (struct bd_filter){.from = filter->from, .to = filter->to}))
		return fail(error, -ENODATA,
			    "no sample in %s lies between %s and %s; it began at %s and lasts %s",
			    input->name, selection->from.text ?: "its start",
			    selection->to.text ?: "its end", show_date(whole->wall_start).text,
			    show_duration(whole->end - whole->start).text);
	return fail(error, -ENODATA,
		    "each filter matches samples in %s, but no sample matches them all",
		    input->name);
}
