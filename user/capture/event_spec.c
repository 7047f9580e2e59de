#include "capture/event_spec.h"

#include "base/error.h"

int event_spec_parse(const struct bd_event *event, uint32_t default_frequency,
		     struct event_spec *spec, struct bd_error *error)
{
	*spec = (struct event_spec){
		.name = strdup(event->name),
		.attr.type = PERF_TYPE_SOFTWARE,
		.attr.config = PERF_COUNT_SW_CPU_CLOCK,
		.attr.sample_period =
			event->period ?: NS_PER_S / (event->frequency ?: default_frequency),
		.period_is_time = true,
		.live = event->live,
		.no_stack = event->no_stack,
		.hidden = event->hidden,
	};
	if (!spec->name)
		return fail_no_memory(error);
	if (strcmp(event->name, "off-cpu") == 0)
		spec->source = SOURCE_OFF_CPU;
	else if (strcmp(event->name, "wall") == 0)
		spec->source = SOURCE_WALL;
	else if (strcmp(event->name, "cpu-clock") != 0)
		return fail(error, -ENOENT, "unknown event %s", event->name);
	return 0;
}

void event_spec_deinit(struct event_spec *spec)
{
	free(spec->name);
}

int event_spec_refused(const struct event_spec *spec, int code, struct bd_error *error)
{
	return fail(error, code, "cannot open the event %s: %s", spec->name, errno_text(code));
}

void event_spec_decode(const struct event_spec *spec, const void *record, size_t size,
		       struct event_fields *fields)
{
	(void)spec, (void)record, (void)size;
	fields->count = 0;
}
