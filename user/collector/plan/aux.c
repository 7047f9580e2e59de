/* Checks and completes the part of a plan that concerns hardware trace. */
#include "collector/plan/plan.h"
#include "collector/stacks/decoded_events.h"

#define DEFAULT_AREA_BYTES (4 * MIB)
#define AREA_BYTES_MAX GIB
#define AREA_PAGES_MIN 4
/* Ended address spaces are kept this long: a driver holds trace until a quarter area is full. */
#define MEMORY_NS (60 * NS_PER_S)

static int check_trace(const struct plan *plan, const struct event_spec *spec,
		       const struct event_spec *other, struct bd_error *error)
{
	const struct capture_targets *targets = &plan->targets;

	if (other)
		return fail(error, -EINVAL, "%s and %s are both hardware trace: choose one",
			    other->name, spec->name);
	if (spec->live || spec->hidden)
		return fail(error, -EINVAL,
			    "%s is hardware trace and has no single hits: use it with `record`",
			    spec->name);
	if (targets->changing)
		return fail(error, -EINVAL, "%s is hardware trace, whose targets cannot change",
			    spec->name);
	if (!targets->machine && (targets->by_name || targets->cgroups.count))
		return fail(error, -EINVAL,
			    "%s follows a command, processes or the whole machine, and no cgroup: "
			    "record with -a, and filter the report",
			    spec->name);
	if (plan->options.aux_size > AREA_BYTES_MAX)
		return fail(error, -ERANGE, "an AUX area may be at most 1G");
	return 0;
}

static int add_decoded_events(struct plan *plan, uint64_t period, struct bd_error *error)
{
	int status = 0;

	for (size_t i = 0; !status && i < DECODED_EVENTS; i++) {
		struct event_spec spec = {
			.name = strdup(decoded_events[i].name),
			.source = SOURCE_DECODED,
			.period = decoded_events[i].bit ? period : 0,
		};

		status = spec.name ? plan_add_spec(plan, spec, error) : fail_no_memory(error);
	}
	return status;
}

int plan_settle_aux(struct plan *plan, struct bd_error *error)
{
	const struct bd_options *options = &plan->options;
	const struct event_spec *trace = NULL;
	int status = 0;

	vec_for_each(spec, &plan->events) {
		if (spec->source != SOURCE_AUX)
			continue;
		status = status ?: check_trace(plan, spec, trace, error);
		trace = spec;
	}
	if (!trace && options->aux_size)
		return fail(error, -EINVAL,
			    "%s has no AUX area: --aux-size is for hardware trace, such as "
			    "arm_spe_0// or intel_pt//",
			    plan->events.count ? plan->events.items[0].name : "this run");
	if (status || !trace)
		return status;

	size_t event = trace - plan->events.items, bytes = AREA_PAGES_MIN * (size_t)getpagesize();

	if (trace->aux_format == AUX_ARM_SPE)
		status = add_decoded_events(plan, trace->period, error);
	while (bytes < (options->aux_size ?: DEFAULT_AREA_BYTES))
		bytes *= 2;
	plan->aux = (struct aux_options){
		.spec = &plan->events.items[event],
		.event = event,
		.area_bytes = bytes,
		.overwrite = options->window_ns,
		.memory_ns = MAX(options->window_ns, MEMORY_NS),
		.targets = &plan->targets,
	};
	return status;
}
