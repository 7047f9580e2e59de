/* Builds the error messages for events that are unknown or cannot be opened. */
#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "capture/events/kinds.h"

void event_offer(const struct event_entry *entry, void *context)
{
	struct spelling *spelling = context;
	const char *colon = strchr(entry->name, ':'), *typed_colon = strchr(spelling->typed, ':');

	spelling_offer_copy(spelling, entry->name);
	spelling_offer_copy(spelling, entry->alias);
	/* A tracepoint's name, without its system or with the wrong one. */
	if (colon && strcmp(colon + 1, typed_colon ? typed_colon + 1 : spelling->typed) == 0)
		spelling_force(spelling, entry->name);
}

int event_not_found(const struct spelling *spelling, const char *advice, struct bd_error *error,
		    const char *problem, ...)
{
	char text[320];
	va_list arguments;

	va_start(arguments, problem);
	vsnprintf(text, sizeof(text), problem, arguments);
	va_end(arguments);
	if (spelling->nearest)
		return fail(error, -ENOENT, "%s: did you mean '%s'?", text, spelling->nearest);
	return fail(error, -ENOENT, "%s: %s", text, advice);
}

static bool has_counters(void)
{
	struct perf_event_attr cycles = {
		.type = PERF_TYPE_HARDWARE, .exclude_kernel = 1, .exclude_hv = 1};

	return event_try(cycles) != -ENOENT;
}

/* The kernel gives one code for many causes, so this finds the change that it would accept. */
static const char *remedy(const struct event_spec *spec)
{
	struct perf_event_attr attr = spec->attr;

	if (spec->on_core && !has_counters())
		return "this machine has no hardware counters, as is usual in a VM; use cpu-clock";
	attr.precise_ip = 0;
	if (spec->attr.precise_ip && event_try(attr) == 0)
		return "it cannot be sampled so precisely; use :P for the most that this CPU "
		       "offers";
	attr.sample_period = attr.freq = 0;
	if (event_try(attr) == 0 && event_try(spec->attr) != 0)
		return "it can be counted but not sampled; `perf stat` counts";
	return SEE_THE_LIST;
}

int event_spec_refused(const struct event_spec *spec, int code, struct bd_error *error)
{
	if (code == -EACCES || code == -EPERM)
		return fail(error, code,
			    "not permitted to open the event %s: run as root, with sudo, or with "
			    "CAP_PERFMON; for a probe, or where kernel.perf_event_paranoid is "
			    "above 2, with CAP_SYS_ADMIN",
			    spec->name);
	if (spec->source == SOURCE_KPROBE && spec->probed)
		return kprobe_refused(spec, code, error);
	if (spec->source == SOURCE_COUNTER &&
	    (code == -ENOENT || code == -EINVAL || code == -EOPNOTSUPP || code == -ENODEV))
		return fail(error, code, "cannot sample %s: %s", spec->name, remedy(spec));
	return fail(error, code, "cannot open the event %s: %s", spec->name, errno_text(code));
}

int event_open_failed(const struct event_spec *spec, int code, int cpu, struct bd_error *error)
{
	if (code == -EMFILE)
		return fail(error, code,
			    "out of file descriptors at CPU %d: raise the limit with `ulimit -n`",
			    cpu);
	if (spec)
		return event_spec_refused(spec, code, error);
	if (code == -EACCES || code == -EPERM)
		return fail(error, code,
			    "not permitted to open perf events: run as root, with sudo, or with "
			    "CAP_PERFMON; where kernel.perf_event_paranoid is above 2, with "
			    "CAP_SYS_ADMIN");
	return fail(error, code, "cannot open a perf event on CPU %d: %s", cpu, errno_text(code));
}
