/* Opens the events on threads, on cgroups or on whole CPUs. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "capture/hotplug.h"
#include "capture/perf/sources.h"

/* Where events are opened. With neither a thread nor a cgroup, it is all that runs. */
struct attach_scope {
	const struct found_thread *thread;
	int cgroup;
	bool late; /* sampling has begun */
};

static bool is_probe(const struct event_spec *spec)
{
	return spec->source == SOURCE_KPROBE || spec->source == SOURCE_UPROBE;
}

/* These events fire only in the kernel. With exclude_kernel they would open, and never fire. */
static bool is_of_the_kernel(const struct event_spec *spec)
{
	const struct perf_event_attr *attr = &spec->attr;

	return spec->source != SOURCE_COUNTER || attr->exclude_user ||
	       (attr->type == PERF_TYPE_SOFTWARE &&
		(attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		 attr->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

static struct perf_event_attr sampler_attr(const struct sources *sources,
					   const struct event_spec *spec)
{
	struct perf_event_attr attr = spec->attr;

	if (spec->source != SOURCE_COUNTER)
		attr.freq = spec->frequency != 0;
	attr.sample_period = sources->rates[spec - sources->events].period;
	attr.exclude_kernel |= sources->user_only && !is_of_the_kernel(spec);
	attr.exclude_idle |= sources->exclude_idle && attr.type == PERF_TYPE_SOFTWARE;
	attr.sample_type = (spec->live && spec->fields_size ? PERF_SAMPLE_RAW : 0) |
			   (sources->with_cgroups ? PERF_SAMPLE_CGROUP : 0);
	/* With PERF_SAMPLE_PERIOD each hit is one sample, whatever its count. We apply the rate. */
	if (spec->source == SOURCE_TRACEPOINT && (spec->period == 1 || spec->hits_are_timed)) {
		attr.sample_type |= PERF_SAMPLE_PERIOD;
		attr.sample_period = 1;
		attr.freq = 0;
	}
	if (!spec->no_stack) {
		attr.sample_type |=
			PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.exclude_callchain_user = 1;
		attr.exclude_callchain_kernel = attr.exclude_kernel;
		attr.sample_regs_user = SAMPLED_REGISTERS;
		attr.sample_stack_user = sources->stack_bytes;
	}
	channel_set_format(&attr, true);
	return attr;
}

static struct perf_event_attr metadata_attr(const struct sources *sources)
{
	struct perf_event_attr attr = {
		DUMMY_EVENT,
		.mmap = 1, /* mmap2 alone would not count as a listener */
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.ksymbol = sources->with_symbols,
		.cgroup = sources->with_cgroups,
	};

	channel_set_format(&attr, false);
	return attr;
}

static int open_in(const struct attach_scope *scope, struct perf_event_attr *attr, int cpu)
{
	const struct found_thread *thread = scope->thread;

	attr->size = sizeof(*attr);
	attr->disabled = 1;
	if (thread) {
		attr->inherit = 1;
		attr->inherit_thread = !thread->target->with_children;
		attr->enable_on_exec = thread->target->from_exec;
	}
	if (scope->cgroup < 0)
		return perf_event_open(attr, thread ? (pid_t)thread->tid : -1, cpu);

	long fd = syscall(SYS_perf_event_open, attr, scope->cgroup, cpu, -1,
			  PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP);

	return fd < 0 ? last_errno() : (int)fd;
}

static int add_writer(struct sources *sources, struct channel *channel,
		      const struct attach_scope *scope, struct perf_event_attr attr)
{
	uint64_t id;

	attr.read_format = sources->counts_losses ? PERF_FORMAT_LOST : 0;

	int fd = open_in(scope, &attr, (int)channel->source.cpu);
	int status = fd < 0 ? fd : perf_ring_add_writer(&channel->ring, fd, &channel->writers);

	if (status)
		return status;
	channel->source.sample_type = attr.sample_type;
	if (scope->thread) {
		if (ioctl(fd, PERF_EVENT_IOC_ID, &id))
			return last_errno();
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		status = map_put(&sources->origins, id, (void *)(uintptr_t)scope->thread->tid);
	}
	if (status || attr.enable_on_exec)
		return status;
	if (attr.write_backward && !scope->late)
		return vec_push(&sources->waiting, fd);
	return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) ? last_errno() : 0;
}

/* True if the target excludes its children, but the kernel lacks inherit_thread. */
static bool must_inherit_to_children(const struct attach_scope *scope)
{
	const struct perf_event_attr attr = {DUMMY_EVENT, .inherit = 1, .inherit_thread = 1};

	return scope->thread && !scope->thread->target->with_children && event_try(attr) == -EINVAL;
}

/* `event` is one past the last for the metadata. A PMU may cover only some CPUs. */
static int open_on_cpus(struct sources *sources, size_t event, const struct attach_scope *scope,
			struct bd_error *error)
{
	const struct event_spec *spec =
		event < sources->event_count ? &sources->events[event] : NULL;
	struct perf_event_attr attr = spec ? sampler_attr(sources, spec) : metadata_attr(sources);
	bool any = false;

	if (spec && event_is_traced(spec))
		return 0;
	for (size_t cpu = 0; cpu < sources->cpu_count; cpu++) {
		struct channel *channel = sources_channel(sources, cpu, event);
		int status = channel_is_open(channel) ? add_writer(sources, channel, scope, attr)
						      : -ENODEV;

		if (status == -EINVAL && must_inherit_to_children(scope))
			return fail(error, -ENOTSUP,
				    "the perf backend cannot leave children out before Linux 5.13: "
				    "include them, or use BPF");
		if (status && status != -ENOENT && status != -ENODEV)
			return event_open_failed(spec, status, (int)cpu, error);
		any |= !status;
	}
	return any ? 0 : event_open_failed(spec, -ENOENT, 0, error);
}

static bool is_refusal(int status)
{
	return status == -EACCES || status == -EPERM;
}

/* Takes `cgroup` over. */
static int attach_to_all_in(struct sources *sources, int cgroup, struct bd_error *error)
{
	if (vec_push(&sources->cgroups, cgroup)) {
		close_fd(&cgroup);
		return fail_no_memory(error);
	}

	const struct attach_scope scope = {.cgroup = cgroup};
	int status = open_on_cpus(sources, sources->event_count, &scope, error);

	if (is_refusal(status))
		return fail(error, status,
			    "not permitted to profile %s: run as root, with sudo, or with "
			    "CAP_PERFMON; or profile a command, or a process of your own",
			    cgroup < 0 ? "the whole machine" : "a cgroup");
	/* On v2 the kernel gives cgroups their perf_event state along with the first controller. */
	if (status == -ENOENT && cgroup >= 0)
		return fail(error, status,
			    "perf events do not know this cgroup: enable any controller in the top "
			    "cgroup's cgroup.subtree_control, or use the BPF backend");
	for (size_t event = 0; !status && event < sources->event_count; event++)
		status = open_on_cpus(sources, event, &scope, error);
	return status;
}

static int attach_to_thread(void *context, const struct found_thread *thread,
			    bool is_new __attribute__((unused)), struct bd_error *error)
{
	struct sources *sources = context;
	const struct attach_scope scope = {.thread = thread, .cgroup = -1};
	int status = open_on_cpus(sources, sources->event_count, &scope, error);

	if (is_refusal(status) && thread->pid == thread->target->pid)
		return fail(error, status,
			    "not permitted to profile process %u: run as its user, as root, with "
			    "sudo, or with CAP_PERFMON",
			    thread->pid);
	if (is_refusal(status)) {
		sources->forbidden++;
		return 0;
	}
	for (size_t event = 0; !status && event < sources->event_count; event++) {
		if (!is_probe(&sources->events[event]))
			status = open_on_cpus(sources, event, &scope, error);
	}
	return status == -ESRCH ? 0 : status;
}

static int attach_to_processes(struct sources *sources, const struct capture_targets *targets,
			       struct bd_error *error)
{
	AUTO_VEC thread_list found = {0};
	int status = vec_push(&sources->cgroups, -1)
			     ? fail_no_memory(error)
			     : attach_to_each_thread(targets, attach_to_thread, sources,
						     &sources->attached, &found, error);

	sources->per_thread = true;
	/*
	 * To inherit a probe, the kernel would look for its name in the target's memory, and fail
	 * the fork. So probes cover whole CPUs, and hits in other processes are discarded.
	 */
	for (size_t event = 0; !status && event < sources->event_count; event++) {
		if (is_probe(&sources->events[event]))
			status = open_on_cpus(sources, event, &(struct attach_scope){.cgroup = -1},
					      error);
	}
	return status;
}

int sources_attach(struct sources *sources, const struct capture_targets *targets,
		   const struct cgroup_directories *cgroups, struct bd_error *error)
{
	if (targets->machine)
		return attach_to_all_in(sources, -1, error);
	vec_for_each(path, &cgroups->paths) {
		int directory = open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		int status = directory < 0 ? fail(error, last_errno(), "cannot open %s: %s", *path,
						  errno_text(-errno))
					   : attach_to_all_in(sources, directory, error);

		if (status)
			return status;
	}
	return targets->processes.count ? attach_to_processes(sources, targets, error) : 0;
}

bool sources_need_whole_cpus(const struct sources *sources, const struct capture_targets *targets)
{
	bool need = targets->machine || targets->cgroups.count;

	for (size_t event = 0; event < sources->event_count; event++)
		need |= is_probe(&sources->events[event]);
	return need;
}

static bool is_on_whole_cpus(const struct sources *sources, size_t event)
{
	return !sources->per_thread ||
	       (event < sources->event_count && is_probe(&sources->events[event]));
}

void sources_leave_cpu(struct sources *sources, size_t cpu)
{
	for (size_t event = 0; event <= sources->event_count; event++) {
		if (is_on_whole_cpus(sources, event))
			channel_close_writers(sources_channel(sources, cpu, event));
	}
}

int sources_join_cpu(struct sources *sources, size_t cpu, struct bd_error *error)
{
	if (!channel_is_open(sources_metadata(sources, cpu)))
		return fail(error, -ENXIO, "it was not there at the start: start again");
	/* The metadata first. */
	for (size_t event = sources->event_count + 1; event--;) {
		if (!is_on_whole_cpus(sources, event))
			continue;

		const struct event_spec *spec =
			event < sources->event_count ? &sources->events[event] : NULL;
		struct perf_event_attr attr =
			spec ? sampler_attr(sources, spec) : metadata_attr(sources);
		struct channel *channel = sources_channel(sources, cpu, event);

		hotplug_limit_rate(&attr);
		vec_for_each(cgroup, &sources->cgroups) {
			const struct attach_scope scope = {.cgroup = *cgroup, .late = true};
			int status = add_writer(sources, channel, &scope, attr);

			/* The PMU does not cover this CPU, or the cgroup has been removed. */
			if (status && status != -ENOENT && status != -ENODEV)
				return event_open_failed(spec, status, (int)cpu, error);
		}
	}
	return 0;
}
