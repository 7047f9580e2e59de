#include "capture/aux/events.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "capture/hotplug.h"
#include "capture/perf/channel.h"

#define RING_BYTES_MIN (256 * KIB)
#define RING_BYTES_MAX (4 * MIB)

static size_t ring_bytes(const struct aux_events *events)
{
	return MIN(MAX(events->options.area_bytes / 4, RING_BYTES_MIN), RING_BYTES_MAX);
}

static bool is_accepted(struct perf_event_attr attr, bool inherited)
{
	attr.inherit = inherited;
	return event_try(attr) == 0;
}

static void choose_sideband_event(struct aux_events *events)
{
	struct perf_event_attr *attr = &events->sideband_attr;
	bool inherited = !events->options.targets->machine;

	/* Its samples give the cgroup of each thread that leaves the CPU. */
	*attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CONTEXT_SWITCHES,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_CGROUP,
	};
	if (!is_accepted(*attr, inherited))
		*attr = (struct perf_event_attr){DUMMY_EVENT, .sample_period = 1};
	attr->context_switch = attr->task = attr->comm = attr->comm_exec = 1;
	channel_set_format(attr, false);

	/* Linux 6.12 takes this on an inherited event, and then never swaps two threads' events. */
	attr->sample_type |= PERF_SAMPLE_READ;
	events->may_swap = inherited && !is_accepted(*attr, true);
	events->ends_at_switch_from = inherited ? 0 : UINT64_MAX;
	if (events->may_swap || !inherited)
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_READ;
}

/* `thread` is NULL for all that runs on the CPU. */
static int open_on(struct perf_event_attr attr, const struct found_thread *thread, int cpu)
{
	attr.disabled = 1;
	attr.inherit = thread != NULL;
	attr.inherit_thread = thread && !thread->target->with_children;
	return perf_event_open(&attr, thread ? (pid_t)thread->tid : -1, cpu);
}

/* Takes `fd` over, also on failure. */
static int map_buffers(const struct aux_events *events, struct aux_cpu *cpu, int fd,
		       struct bd_error *error)
{
	const struct aux_options *options = &events->options;
	int status = perf_ring_map(&cpu->ring, fd, ring_bytes(events), false);
	void *bytes =
		status ? MAP_FAILED
		       : perf_ring_map_aux(&cpu->ring, options->area_bytes, options->overwrite);

	if (bytes != MAP_FAILED) {
		aux_area_init(&cpu->area, cpu->ring.control, bytes, options->area_bytes, now_ns());
		return 0;
	}
	status = status ?: last_errno();
	if (status == -EOPNOTSUPP)
		return fail(error, status, "%s has no AUX area", options->spec->name);
	return fail(error, -ENOBUFS, "cannot map an AUX area of %zuK for %s: %s; %s --aux-size",
		    options->area_bytes / 1024, options->spec->name, errno_text(status),
		    status == -EPERM ? "raise `ulimit -l`, or lower" : "change");
}

static int refused(const struct aux_events *events, int code, int cpu, struct bd_error *error)
{
	const struct event_spec *spec = events->options.spec;

	if (code == -EBUSY)
		return fail(error, code, "cannot trace with %s: another program is using its PMU",
			    spec->name);
	if (code == -EINVAL || code == -EOPNOTSUPP)
		return fail(error, code,
			    "the kernel refuses %s: this CPU lacks one of its terms, values or "
			    "modifiers",
			    spec->name);
	return event_open_failed(spec, code, cpu, error);
}

static int open_trace(const struct aux_events *events, const struct found_thread *thread, int cpu)
{
	struct perf_event_attr attr = events->options.spec->attr;

	channel_set_format(&attr, false);
	attr.enable_on_exec = thread && thread->target->from_exec;
	attr.watermark = 1;
	attr.wakeup_watermark = ring_bytes(events) / 4;
	attr.aux_watermark = events->options.area_bytes / 4;
	return open_on(attr, thread, cpu);
}

static int add_sideband_event(struct aux_events *events, const struct found_thread *thread,
			      const struct aux_cpu *cpu)
{
	int fd = open_on(events->sideband_attr, thread, cpu->number);
	int status = fd < 0 ? fd : perf_ring_add_writer(&cpu->ring, fd, &events->others);

	return status ?: ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) ? last_errno() : 0;
}

/* A `new` thread may have inherited the trace already, and the kernel then returns EBUSY. */
static int attach_on_cpu(struct aux_events *events, const struct found_thread *thread, bool new,
			 struct aux_cpu *cpu, struct bd_error *error)
{
	int fd = open_trace(events, thread, cpu->number), status = MIN(fd, 0);
	const struct aux_writer writer = {fd,
					  thread && thread->target->from_exec ? thread->pid : 0};

	/* A PMU may cover only some CPUs. */
	if (fd == -ENOENT || fd == -ENODEV)
		return 0;
	if (fd >= 0 && !cpu->ring.control) {
		status = map_buffers(events, cpu, fd, error);
		if (status)
			return status;
	} else if (fd >= 0) {
		status = perf_ring_add_writer(&cpu->ring, fd, &events->others);
	}
	status = status ?: vec_push(&cpu->writers, writer);
	if (!status || (status == -EBUSY && new && cpu->ring.control))
		status = add_sideband_event(events, thread, cpu);
	return status && status != -ESRCH ? refused(events, status, cpu->number, error) : 0;
}

static int open_dummy(uint32_t tid)
{
	struct perf_event_attr attr = {DUMMY_EVENT, .disabled = 1};

	return perf_event_open(&attr, (pid_t)tid, -1);
}

/* The kernel swaps two threads' events only if all are inherited, so this opens one more. */
void aux_events_prevent_swap(struct aux_events *events, uint32_t tid, uint32_t parent)
{
	if (!events->may_swap || map_get(&events->no_swap, parent))
		return;

	AUTO_CLOSE int fd = open_dummy(tid);
	uint64_t from = fd >= 0 || fd == -ESRCH ? now_ns() : UINT64_MAX;

	events->ends_at_switch_from = MAX(events->ends_at_switch_from, from);
}

void aux_events_miss_threads(struct aux_events *events)
{
	if (events->may_swap)
		events->ends_at_switch_from = UINT64_MAX;
}

/* Gives a thread an event that is not inherited, so that its children's are never swapped. */
static int prevent_child_swaps(struct aux_events *events, uint32_t tid)
{
	AUTO_CLOSE int fd = open_dummy(tid);

	if (fd < 0 && fd != -ESRCH)
		aux_events_miss_threads(events);
	if (fd < 0)
		return 0;
	if (vec_push(&events->others, fd))
		return -ENOMEM;
	take_fd(&fd);
	return map_put(&events->no_swap, tid, events);
}

static int attach(void *context, const struct found_thread *thread, bool new,
		  struct bd_error *error)
{
	struct aux_events *events = context;
	int status = 0;

	if (thread && events->may_swap && prevent_child_swaps(events, thread->tid))
		return fail_no_memory(error);
	vec_for_each(cpu, &events->cpus)
		status = status ?: attach_on_cpu(events, thread, new, cpu, error);
	return status;
}

static int attach_to_targets(struct aux_events *events, struct bd_error *error)
{
	const struct capture_targets *targets = events->options.targets;
	CLEANUP(map_deinit) struct map attached = {0};

	if (!targets->machine)
		return attach_to_each_thread(targets, attach, events, &attached, &events->first,
					     error);

	int status = attach(events, NULL, false, error);

	if (!status && discover_threads(targets, &(struct cgroup_directories){0}, &events->first))
		return fail_no_memory(error);
	return status;
}

int aux_events_open(struct aux_events *events, const struct aux_options *options,
		    struct bd_error *error)
{
	int cpus = count_possible_cpus(error);
	bool any = false;

	*events = (struct aux_events){.options = *options};
	if (cpus < 0)
		return cpus;
	for (int number = 0; number < cpus; number++) {
		if (vec_push(&events->cpus, (struct aux_cpu){.number = number}))
			return fail_no_memory(error);
	}
	choose_sideband_event(events);

	int status = attach_to_targets(events, error);

	vec_for_each(cpu, &events->cpus)
		any |= cpu->ring.control != NULL;
	if (status || any || !events->first.count)
		return status;
	return fail(error, -ENODEV, "no CPU that is online has %s", events->options.spec->name);
}

void aux_events_close(struct aux_events *events)
{
	fd_list_close(&events->others);
	map_deinit(&events->no_swap);
	vec_for_each(cpu, &events->cpus) {
		if (cpu->area.bytes)
			munmap((void *)cpu->area.bytes, cpu->area.size);
		aux_area_deinit(&cpu->area);
		perf_ring_unmap(&cpu->ring);
		vec_free(&cpu->writers);
		run_intervals_deinit(&cpu->intervals);
	}
	vec_free(&events->cpus);
	vec_free(&events->first);
}

int aux_cpu_enable(const struct aux_cpu *cpu, bool enabled)
{
	int status = 0;

	vec_for_each(writer, &cpu->writers) {
		if (enabled && writer->waits_for)
			continue;
		if (ioctl(writer->fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
			status = status ?: last_errno();
	}
	return status;
}
