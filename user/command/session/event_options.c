#include "command/session/event_options.h"

#include "base/error.h"
#include "base/text.h"
#include "capture/events/spec.h"

static int add(struct chosen_events *events, const char *name, size_t length,
	       struct chosen_event event, struct bd_error *error)
{
	if (!length)
		return fail(error, -EINVAL, "an event's name is empty");
	if (length >= sizeof(event.name))
		return fail(error, -ENAMETOOLONG, "an event's name is too long");
	if (events->count == CHOSEN_EVENTS_MAX)
		return fail(error, -E2BIG, "there are too many events");
	memcpy(event.name, name, length);
	for (size_t i = 0; i < events->count && !event.hidden; i++)
		if (!events->items[i].hidden && strcmp(events->items[i].name, event.name) == 0)
			return fail(error, -EEXIST, "%s is given twice", event.name);
	events->items[events->count++] = event;
	return 0;
}

/* A comma belongs to the name between a PMU's slashes, and within a C++ symbol's brackets. */
static size_t first_name_length(const char *list)
{
	bool has_path = event_name_has_path(list), in_terms = false;
	size_t at = 0;

	for (int depth = 0; list[at] && (list[at] != ',' || depth > 0 || in_terms); at++) {
		in_terms ^= list[at] == '/' && !has_path;
		depth +=
			(list[at] == '(' || list[at] == '<') - (list[at] == ')' || list[at] == '>');
	}
	return at;
}

int option_events(const char *text, void *field, struct bd_error *error)
{
	for (;;) {
		size_t length = first_name_length(text);
		int err = add(field, text, length, (struct chosen_event){0}, error);

		if (err || !text[length])
			return err;
		text += length + 1;
	}
}

/* An event of -e serves as it is, since the collector takes each only once. */
int chosen_events_make_live(struct chosen_events *events, const char *name, struct bd_error *error)
{
	for (size_t i = 0; i < events->count; i++) {
		if (strcmp(events->items[i].name, name) == 0) {
			events->items[i].live = true;
			return 0;
		}
	}
	return add(events, name, strlen(name), (struct chosen_event){.live = true, .hidden = true},
		   error);
}

bool chosen_events_have_memory(const struct chosen_events *events)
{
	for (size_t i = 0; i < events->count; i++) {
		const char *name = events->items[i].name;

		if ((text_starts_with(name, "alloc") || text_starts_with(name, "heap")) &&
		    !strchr(name, ':'))
			return true;
	}
	return false;
}

struct shown chosen_events_rate(const struct chosen_events *events, uint32_t frequency)
{
	for (size_t i = 0; i < events->count; i++) {
		const struct chosen_event *event = &events->items[i];
		bool follows = events->common.frequency ? !strchr(event->name, '=')
							: strcmp(event->name, "cpu-clock") == 0;

		if (!event->hidden && (chosen_events_have_memory(events) || !follows ||
				       strcmp(event->name, "off-cpu") == 0))
			return (struct shown){""};
	}
	return events->common.period ? (struct shown){""}
				     : SHOW(" at %.16s Hz", show_count(frequency).text);
}

static int add_one(const struct chosen_events *events, const struct chosen_event *chosen,
		   struct bd_collector *collector, struct bd_error *error)
{
	struct bd_event event = chosen->hidden ? (struct bd_event){.hidden = true} : events->common;

	event.size = sizeof(event);
	event.name = chosen->name;
	event.live |= chosen->live;
	event.no_stack |= chosen->hidden;
	return bd_collector_add_event(collector, &event, error);
}

int chosen_events_add_to(const struct chosen_events *events, struct bd_collector *collector,
			 struct bd_error *error)
{
	static const struct chosen_event by_default = {.name = "cpu-clock"};
	bool has_visible = false;
	int err = 0;

	for (size_t i = 0; i < events->count; i++)
		has_visible |= !events->items[i].hidden;
	/* The collector would choose the same event, but knows nothing of -c. */
	if (events->common.period && !has_visible)
		err = add_one(events, &by_default, collector, error);
	for (size_t i = 0; !err && i < events->count; i++)
		err = add_one(events, &events->items[i], collector, error);
	return err;
}
