#include "capture/bpf/settings.h"

#include "capture/hotplug.h"

/* A payload must hold the kernel stack and one page of the user stack. */
#define PAYLOAD_MIN (8 * KIB)

static int add_hierarchy(struct settings *settings, uint32_t hierarchy, struct bd_error *error)
{
	for (size_t i = 0; i < settings->target_hierarchy_count; i++) {
		if (settings->target_hierarchies[i] == hierarchy)
			return 0;
	}
	if (settings->target_hierarchy_count == TARGET_HIERARCHIES_MAX)
		return fail(error, -E2BIG, "the targets lie in more than %d cgroup hierarchies",
			    TARGET_HIERARCHIES_MAX);
	settings->target_hierarchies[settings->target_hierarchy_count++] = hierarchy;
	return 0;
}

static void add_event(struct settings *settings, size_t index, const struct event_spec *spec)
{
	settings->events[index] = (struct event_settings){
		.period = event_is_software_count(spec) ? spec->attr.sample_period : spec->period,
		.interval_ns = spec->frequency ? NS_PER_S / spec->frequency : 0,
		.fields_size =
			spec->live ? MIN(ALIGN_UP(spec->fields_size, 8), FIELDS_BYTES_MAX) : 0,
		.no_stack = spec->no_stack,
	};
	settings->has_waits |= event_has_waits(spec);
	if (event_has_waits(spec))
		settings->wait_event = index;
	if (spec->source == SOURCE_ALLOC) {
		settings->memory.has_alloc = true;
		settings->memory.alloc_event = index;
	} else if (spec->source == SOURCE_HEAP) {
		settings->memory.has_heap = true;
		settings->memory.heap_event = index;
	}
	if (event_is_memory(spec))
		settings->memory.mean = spec->period;
	/* The kernel keeps the other kinds of program from nesting. */
	if (event_has_waits(spec) || spec->source == SOURCE_UPROBE || spec->source == SOURCE_USDT ||
	    event_is_memory(spec) || spec->is_system_call)
		settings->lanes_per_cpu = LANES_PER_CPU_MAX;
}

int choose_settings(const struct capture_options *options, struct settings *settings,
		    struct bd_error *error)
{
	static const uint8_t idle_modes[] = {[BD_IDLE_INTERRUPTS] = IDLE_INTERRUPTS,
					     [BD_IDLE_NONE] = IDLE_NONE,
					     [BD_IDLE_ALL] = IDLE_ALL};
	const struct capture_targets *targets = options->targets;
	int cpus = count_possible_cpus(error), status = 0;

	if (cpus < 0)
		return cpus;
	*settings = (struct settings){
		.stack_limit = options->stack_limit,
		.page_size = getpagesize(),
		.cpus = cpus,
		.lanes_per_cpu = 1,
		.label_hierarchy = options->label_hierarchy,
		.wake_bytes = options->given.live_processes ? 0 : options->metadata_bytes / 4,
		.target_machine = targets->machine || targets->changing,
		.target_processes = targets->processes.count > 0 || targets->changing,
		.watch_cgroups = targets->by_name || targets->changing,
		.exec_paths = options->given.live_processes,
		.has_wakers = options->given.wakers,
		.idle = idle_modes[options->given.cpu_idle],
	};
	for (size_t i = 0; i < options->event_count; i++)
		add_event(settings, i, &options->events[i]);
	/* A small ring gets small records, since the reader's margin is one record per lane. */
	settings->payload_limit = MIN(
		PAYLOAD_MAX, MAX(PAYLOAD_MIN, options->ring_bytes / 8 / settings->lanes_per_cpu));
	if (settings->watch_cgroups)
		status = add_hierarchy(settings, 0, error)
				 ?: add_hierarchy(settings, options->label_hierarchy, error);
	vec_for_each(cgroup, &targets->cgroups)
		status = status ?: add_hierarchy(settings, cgroup->hierarchy, error);
	return status;
}
