/* The spellings of WHEN. */

#include "base/error.h"
#include "base/spelling.h"
#include "base/text.h"
#include "capture/events/spec.h"
#include "command/trigger/trigger.h"

#define FORMS "cpu>80%, pressure>20%, throttled, oom, or an event such as uprobe:PATH:SYMBOL"
#define DIGITS "0123456789"

const char *trigger_kind_name(enum trigger_kind kind)
{
	static const char *const names[] = {
		[TRIGGER_CPU] = "cpu",
		[TRIGGER_PRESSURE] = "pressure",
		[TRIGGER_THROTTLED] = "throttled",
		[TRIGGER_OOM] = "oom",
		[TRIGGER_EVENT] = "event",
	};

	return names[kind];
}

static int parse_threshold(const char *rest, struct trigger *trigger, struct bd_error *error)
{
	const char *name = trigger_kind_name(trigger->kind);
	size_t length;

	if (!*rest && trigger->kind >= TRIGGER_THROTTLED)
		return 0;
	if (trigger->kind == TRIGGER_OOM)
		return fail(error, -EINVAL, "oom takes no threshold");
	if (!*rest)
		return fail(error, -EINVAL,
			    "%s needs a threshold, in quotes so that the shell leaves it alone: "
			    "'%s>50%%'",
			    name, name);
	if (*rest++ != '>')
		return fail(error, -EINVAL, "'%s' is not of the form '%s>50%%'", trigger->when,
			    name);
	rest += strspn(rest, " ");
	length = strspn(rest, DIGITS);
	if (length && rest[length] == '.')
		length += 1 + strspn(rest + length + 1, DIGITS);
	if (!length || length > 12 || strcmp(rest + length, "%") != 0)
		return fail(error, -EINVAL, "'%s' needs a percentage, as in '%s>50%%'",
			    trigger->when, name);
	trigger->threshold = strtod(rest, NULL) / 100;
	if (trigger->kind != TRIGGER_CPU && trigger->threshold >= 1)
		return fail(error, -ERANGE, "'%s' could never fire: choose less than 100%%",
			    trigger->when);
	return 0;
}

/* Tracepoints and probes take privileges to look up, so those are checked later. */
static int check_event(const char *when, struct bd_error *error)
{
	const struct bd_event event = {.size = sizeof(event), .name = when};
	CLEANUP(event_spec_deinit) struct event_spec spec = {0};
	struct spelling spelling = spelling_of("");
	char word[LONGEST_WORD];

	if (strpbrk(when, ":/"))
		return 0;
	if (event_spec_parse(&event, 1, &spec, NULL) == 0) {
		if (!event_has_waits(&spec))
			return 0;
		return fail(error, -EINVAL, "%s measures time, and has no hits to fire on", when);
	}
	snprintf(word, sizeof(word), "%.*s", (int)strcspn(when, " <>="), when);
	spelling.typed = word;
	for (enum trigger_kind kind = 0; kind < TRIGGER_EVENT; kind++)
		spelling_offer(&spelling, trigger_kind_name(kind));
	if (spelling.nearest)
		return fail(error, -EINVAL, "'%s' is not a trigger: did you mean %s?", when,
			    spelling.nearest);
	return fail(error, -EINVAL, "'%s' is not a trigger: choose %s", when, FORMS);
}

static int parse(struct trigger *trigger, struct bd_error *error)
{
	const char *when = trigger->when;
	size_t length = strcspn(when, " <>=");

	for (trigger->kind = 0; trigger->kind < TRIGGER_EVENT; trigger->kind++) {
		const char *name = trigger_kind_name(trigger->kind);

		if (length == strlen(name) && text_starts_with(when, name))
			return parse_threshold(when + length + strspn(when + length, " "), trigger,
					       error);
	}
	return check_event(when, error);
}

static int option_trigger(const char *when, void *field, struct bd_error *error)
{
	struct triggers *triggers = field;
	struct trigger trigger = {0};
	int err;

	if (!*when)
		return fail(error, -EINVAL, "a trigger is empty: choose %s", FORMS);
	if (strlen(when) >= sizeof(trigger.when))
		return fail(error, -ENAMETOOLONG, "a trigger is too long");
	if (triggers->count == TRIGGERS_MAX)
		return fail(error, -E2BIG, "there can be at most %d triggers", TRIGGERS_MAX);
	for (size_t i = 0; i < triggers->count; i++)
		if (strcmp(triggers->items[i].when, when) == 0)
			return fail(error, -EEXIST, "'%s' is given twice", when);
	snprintf(trigger.when, sizeof(trigger.when), "%s", when);
	err = parse(&trigger, error);
	if (!err)
		triggers->items[triggers->count++] = trigger;
	return err;
}

static int option_pause(const char *text, void *field, struct bd_error *error)
{
	return parse_duration(text, field, error);
}

const struct cli_option trigger_options[] = {
	{"trigger", 0, "WHEN", "save the window on " FORMS "; may be repeated", option_trigger, 0},
	{"after", 0, "DURATION", "add this much of what follows before saving",
	 OPTION(pause, struct triggers, after_ns)},
	{0},
};
