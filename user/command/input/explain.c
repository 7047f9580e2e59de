/* When a filter leaves no samples: which part of it is to blame, and what the profile does hold. */

#include "base/error.h"
#include "base/writer.h"
#include "command/input/input.h"
#include "command/input/values.h"

#define LISTED 8

static void list_values(const struct bd_profile *profile, enum filter_field field,
			const char *wanted, struct writer *list)
{
	CLEANUP(filter_values_deinit) struct filter_values values;

	if (filter_values_init(&values, profile, field, wanted))
		return;
	for (size_t i = 0; i < MIN(values.ranked.count, LISTED); i++)
		writer_printf(list, "%s%.47s", i ? ", " : "",
			      strings_get(&values.texts, values.ranked.items[i].text));
	if (values.ranked.count > LISTED)
		writer_printf(list, " and %zu more", values.ranked.count - LISTED);
	if (!values.ranked.count)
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
	if (filter->threads &&
	    matches_nothing(input->profile, (struct bd_filter){.threads = filter->threads}))
		return fail(error, -ENODATA, "no thread in %s is %s", input->name,
			    *filter->threads);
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
