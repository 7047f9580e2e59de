#include "command/input/values.h"

#include <stdio.h>

#include "base/text.h"
#include "container/names.h"
#include "profile/labels.h"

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

/* "" if nothing would select the task. */
static void spell_task(const struct bd_profile *profile, const struct profile_task *task,
		       enum filter_field field, const char *wanted, char *text, size_t size)
{
	*text = '\0';
	if (field == FIELD_PID && task->pid)
		snprintf(text, size, "%u (%s)", task->pid,
			 profile_string(profile, task->process_name ?: task->comm));
	else if (field == FIELD_COMM)
		snprintf(text, size, "%s", profile_string(profile, task->comm));
	else if (field == FIELD_CONTAINER && task->container_name)
		snprintf(text, size, "%s", profile_string(profile, task->container_name));
	else if (field == FIELD_CONTAINER)
		snprintf(text, size, "%.12s",
			 task->container_id ? profile_string(profile, task->container_id)
					    : NO_CONTAINER);
	else if (field == FIELD_POD && task->pod)
		snprintf(text, size, "%s%s%s", profile_string(profile, task->pod_namespace),
			 task->pod_namespace ? "/" : "", profile_string(profile, task->pod));
	else if (field == FIELD_LABEL)
		spell_labels(profile, task, wanted, text, size);
}

/* Until they are sorted, value number N is at index N - 1. */
static int add_value(struct filter_values *values, const char *text, uint64_t samples)
{
	int id = samples ? strings_intern(&values->texts, text) : 0;

	if (id <= 0)
		return id;
	if ((size_t)id > values->ranked.count)
		return vec_push(&values->ranked, (struct filter_value){id, samples});
	values->ranked.items[id - 1].samples += samples;
	return 0;
}

static int compare_values(const void *left, const void *right)
{
	const struct filter_value *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: COMPARE(a->text, b->text);
}

/* By event or by task. NULL without memory. */
static uint64_t *count_samples(const struct bd_profile *profile, bool by_event)
{
	size_t count = by_event ? profile->events.count : profile->tasks.count;
	uint64_t *samples = calloc(count + 1, sizeof(*samples));

	if (!samples)
		return NULL;
	vec_for_each(sample, &profile->samples)
		samples[by_event ? sample->event : sample->task] += MAX(sample_count(sample), 1);
	return samples;
}

int filter_values_init(struct filter_values *values, const struct bd_profile *profile,
		       enum filter_field field, const char *wanted)
{
	const bool by_event = field == FIELD_EVENT;
	const size_t count = by_event ? profile->events.count : profile->tasks.count;
	AUTO_FREE uint64_t *samples = count_samples(profile, by_event);
	int err = 0;

	*values = (struct filter_values){0};
	if (!samples)
		return -ENOMEM;
	for (size_t i = 0; i < count && !err; i++) {
		char text[STRING_MAX];

		if (by_event)
			snprintf(text, sizeof(text), "%s",
				 profile_string(profile, profile->events.items[i].name));
		else
			spell_task(profile, &profile->tasks.items[i], field, wanted, text,
				   sizeof(text));
		err = add_value(values, text, samples[i]);
	}
	vec_sort(&values->ranked, compare_values);
	return err;
}

int filter_values_of_label(struct filter_values *values, const struct bd_profile *profile,
			   const char *key)
{
	AUTO_FREE uint64_t *samples = count_samples(profile, false);

	*values = (struct filter_values){0};
	if (!samples)
		return -ENOMEM;
	for (size_t i = 0; i < profile->tasks.count; i++) {
		for_each_label(label, profile, &profile->tasks.items[i]) {
			if ((!key || strcmp(key, label.key) == 0) &&
			    add_value(values, key ? label.value : label.key, samples[i]))
				return -ENOMEM;
		}
	}
	vec_sort(&values->ranked, compare_values);
	return 0;
}

void filter_values_deinit(struct filter_values *values)
{
	strings_deinit(&values->texts);
	vec_free(&values->ranked);
}
