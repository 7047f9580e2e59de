#include "command/input/filter.h"

#include "profile/idle.h"
#include "profile/labels.h"

static int option_bound(const char *text, void *field, struct bd_error *error)
{
	const char *earlier = ((struct moment *)field)->text;

	return option_single_text(text, &earlier, error) ?: option_moment(text, field, error);
}

static int option_labels(const char *text, void *field, struct bd_error *error)
{
	return label_filter_check(text, error) ?: option_text_list(text, field, error);
}

static int option_threads(const char *text, void *field, struct bd_error *error)
{
	return thread_filter_check(text, error) ?: option_text_list(text, field, error);
}

const struct cli_option span_options[] = {
	{"from", 0, "T",
	 "leave out what came before T: an offset from the start (12.5s), from the end (-10s), or "
	 "an RFC 3339 time",
	 OPTION(bound, struct input_filter, from)},
	{"to", 0, "T", "leave out what came from T on", OPTION(bound, struct input_filter, to)},
	{0},
};

/* Each field is a list. */
const struct cli_option filter_options[] = {
	{"pid", 'p', "PID[,PID]", "only these processes",
	 OPTION(pids, struct input_filter, filter.pids)},
	{"comm", 0, "GLOB", "only threads or processes of this name; may be repeated",
	 OPTION(text_list, struct input_filter, filter.comms)},
	{"container", 0, "ID|NAME", "only this container; a name may be a glob; may be repeated",
	 OPTION(text_list, struct input_filter, filter.containers)},
	{"pod", 0, "[NAMESPACE/]NAME", "only this pod; it may be a glob; may be repeated",
	 OPTION(text_list, struct input_filter, filter.pods)},
	{"event", 'e', "EVENT", "only this event; may be repeated",
	 OPTION(text_list, struct input_filter, filter.events)},
	{"label", 0, "KEY=GLOB",
	 "only samples with this label, or with all of KEY=GLOB,KEY=GLOB; may be repeated",
	 OPTION(labels, struct input_filter, filter.label_sets)},
	{"threads", 0, "active|idle",
	 "leave out the threads that only waited for work, or keep only those",
	 OPTION(threads, struct input_filter, filter.threads)},
	{0},
};

void input_filter_deinit(struct input_filter *selection)
{
	option_list_free(selection->filter.pids);
	option_list_free(selection->filter.comms);
	option_list_free(selection->filter.containers);
	option_list_free(selection->filter.pods);
	option_list_free(selection->filter.events);
	option_list_free(selection->filter.label_sets);
	option_list_free(selection->filter.threads);
}

bool input_filter_is_given(const struct input_filter *selection)
{
	const struct bd_filter *filter = &selection->filter;

	return selection->from.text || selection->to.text || filter->pids || filter->comms ||
	       filter->containers || filter->pods || filter->events || filter->label_sets ||
	       filter->threads;
}

struct bd_filter input_filter_resolve(const struct input_filter *selection,
				      const struct profile_info *info)
{
	struct bd_filter filter = selection->filter;

	filter.size = sizeof(filter);
	filter.from = moment_in(&selection->from, info);
	filter.to = moment_in(&selection->to, info);
	return filter;
}

static const void *list_of(const struct input_filter *selection, const struct cli_option *option)
{
	return *(const void *const *)((const char *)selection + option->offset);
}

void input_filter_spell(const struct input_filter *selection,
			void (*visit)(const char *name, const char *value, void *context),
			void *context)
{
	if (selection->from.text)
		visit("from", selection->from.text, context);
	if (selection->to.text)
		visit("to", selection->to.text, context);
	option_list_for_each(pid, selection->filter.pids)
		visit("pid", SHOW("%d", *pid).text, context);
	for (const struct cli_option *option = filter_options; option->name; option++) {
		const char *const *values =
			option->store == option_pids ? NULL : list_of(selection, option);

		option_list_for_each(value, values)
			visit(option->name, *value, context);
	}
}

struct input_filter input_filter_complete(const struct input_filter *own,
					  const struct input_filter *common)
{
	struct input_filter complete = *common;

	if (own->from.text)
		complete.from = own->from;
	if (own->to.text)
		complete.to = own->to;
	for (const struct cli_option *option = filter_options; option->name; option++) {
		const void *list = list_of(own, option);

		if (list)
			memcpy((char *)&complete + option->offset, &list, sizeof(list));
	}
	return complete;
}
