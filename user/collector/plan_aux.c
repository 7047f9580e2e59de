#include "collector/plan.h"
#include "collector/stacks/decoded_events.h"

#define DEFAULT_AREA_BYTES (4 * MIB)
#define AREA_BYTES_MAX GIB
#define AREA_PAGES_MIN 4
#define DEFAULT_LIMIT GIB
/* A driver holds trace back until a quarter of the area is full, which may take long. */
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
	if (plan->aux.wanted_bytes > AREA_BYTES_MAX)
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

int aux_plan_settle(struct plan *plan, struct bd_error *error)
{
	struct aux_plan *aux = &plan->aux;
	const struct event_spec *trace = NULL;
	int status = 0;

	vec_for_each(spec, &plan->events) {
		if (spec->source != SOURCE_AUX)
			continue;
		status = status ?: check_trace(plan, spec, trace, error);
		trace = spec;
	}
	if (!trace && aux->wanted_bytes)
		return fail(error, -EINVAL,
			    "%s has no AUX area: --aux-size is for hardware trace, such as "
			    "arm_spe_0// or intel_pt//",
			    plan->events.count ? plan->events.items[0].name : "this run");
	if (status || !trace)
		return status;

	size_t event = trace - plan->events.items, bytes = AREA_PAGES_MIN * (size_t)getpagesize();

	if (trace->aux_format == AUX_ARM_SPE)
		status = add_decoded_events(plan, trace->period, error);
	while (bytes < (aux->wanted_bytes ?: DEFAULT_AREA_BYTES))
		bytes *= 2;
	aux->limit = aux->limit ?: DEFAULT_LIMIT;
	aux->capture = (struct aux_options){
		.spec = &plan->events.items[event],
		.event = event,
		.area_bytes = bytes,
		.overwrite = plan->window_ns,
		.memory_ns = MAX(plan->window_ns, MEMORY_NS),
		.targets = &plan->targets,
	};
	return status;
}
