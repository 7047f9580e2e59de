#include "collector/plan/plan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/sized.h"
#include "base/text.h"
#include "container/memory_limit.h"
#include "profile/profile.h"
#include "shared/events.h"

#define DEFAULT_FREQUENCY 97
#define DEFAULT_STACK_LIMIT (256 * KIB)
#define DEFAULT_BACKLOG_BYTES (192 * MIB)
#define DEFAULT_OCCURRENCE_LIMIT 50000
#define DEFAULT_WINDOW_BYTES (256 * MIB)
#define DEFAULT_AUX_LIMIT GIB
/* The metadata ring's default size. All CPUs fork and map into that one ringbuf. */
#define METADATA_BYTES_MIN (4 * MIB)
#define METADATA_BYTES_PER_CPU (128 * KIB)
/* The kernel's timer goes no faster. */
#define FREQUENCY_MAX 100000
/* A guess at the samples a second of an event that has no rate. */
#define UNKNOWN_RATE 5000
#define RING_MIN (64 * KIB)
#define RING_MAX GIB
#define STACK_LIMIT_MIN 256
#define STACK_LIMIT_MAX (16 * MIB)
/* All CPUs' sample rings together, by default. */
#define RINGS_BUDGET (512 * MIB)
/* For the threads, for /proc and for a few binaries at once. */
#define SPARE_DESCRIPTORS 24
/* Environment variables with which tests force the fallbacks for old kernels on any kernel. */
#define MAPPINGS_SWITCH "BACKDRAFT_MAPPINGS"
#define BPF_SWITCH "BACKDRAFT_BPF"
#define WAITS_SWITCH "BACKDRAFT_WAITS"
#define MAX_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"

static uint64_t power_of_two(uint64_t at_least)
{
	return at_least > 1 ? 1ULL << (64 - __builtin_clzll(at_least - 1)) : 1;
}

int check_rate(uint32_t frequency, struct bd_error *error)
{
	uint64_t limit = read_number_at(AT_FDCWD, MAX_RATE_PATH, FREQUENCY_MAX);

	if (frequency > limit && frequency <= FREQUENCY_MAX)
		return fail(error, -ERANGE,
			    "%u Hz is above the kernel's limit of %" PRIu64
			    ": choose a lower rate, or raise kernel.perf_event_max_sample_rate",
			    frequency, limit);
	if (frequency > FREQUENCY_MAX)
		return fail(
			error, -ERANGE,
			"%u Hz is above the kernel's limit (kernel.perf_event_max_sample_rate): "
			"choose a rate of at most %" PRIu64,
			frequency, MIN(limit, FREQUENCY_MAX));
	return 0;
}

static uint64_t online_cpus(void)
{
	long count = sysconf(_SC_NPROCESSORS_ONLN);

	return MAX(1, count);
}

/* Room for some tens of milliseconds of deep stacks, while the reader waits for a CPU. */
static uint64_t default_ring_bytes(uint64_t frequency)
{
	uint64_t wanted = frequency <= 250 ? 512 * KIB : frequency <= 2500 ? 4 * MIB : 8 * MIB;
	uint64_t share = RINGS_BUDGET / 2 / power_of_two(online_cpus());

	return MAX(512 * KIB, MIN(wanted, share));
}

static int check_options(const struct bd_options *options, struct bd_error *error)
{
	uint64_t stack_limit = options->stack_limit ?: DEFAULT_STACK_LIMIT;

	if (options->buffer_size > RING_MAX || options->metadata_size > RING_MAX)
		return fail(error, -ERANGE, "a buffer may be at most 1G");
	if (stack_limit < STACK_LIMIT_MIN || stack_limit > STACK_LIMIT_MAX)
		return fail(error, -ERANGE, "the stack limit must be from %d bytes to 16M",
			    STACK_LIMIT_MIN);
	if (options->sample_limit && options->window_ns)
		return fail(error, -EINVAL, "give a window or a sample limit, and not both");
	if (options->backlog_bytes && options->backlog_bytes < MIB)
		return fail(error, -ERANGE, "the backlog must be at least 1M");
	if (options->cpu_idle > BD_IDLE_ALL)
		return fail(error, -EINVAL, "unknown idle mode: %d", options->cpu_idle);
	if (options->backend > BD_BACKEND_PERF)
		return fail(error, -EINVAL, "unknown backend: %d", options->backend);
	return check_rate(options->frequency, error);
}

/* Samples a second on one CPU; a guess where the event gives no rate. */
static uint64_t expected_rate(const struct event_spec *spec)
{
	if (spec->hidden || event_is_traced(spec))
		return 0;
	if (spec->source != SOURCE_COUNTER)
		return event_has_waits(spec) || !spec->frequency ? UNKNOWN_RATE : spec->frequency;
	if (spec->attr.freq)
		return spec->attr.sample_freq;
	return spec->period_is_time ? NS_PER_S / spec->attr.sample_period : UNKNOWN_RATE;
}

static void choose_sizes(struct plan *plan)
{
	struct capture_options *capture = &plan->capture;
	const struct bd_options *given = &capture->given;
	uint64_t stack_limit = given->stack_limit ?: DEFAULT_STACK_LIMIT, rate = 0;
	uint64_t metadata_bytes = MAX(METADATA_BYTES_MIN, METADATA_BYTES_PER_CPU * online_cpus());

	vec_for_each(spec, &plan->events)
		rate += expected_rate(spec);
	plan->full_rate = rate * online_cpus();
	capture->metadata_bytes =
		power_of_two(MAX(given->metadata_size ?: metadata_bytes, (uint64_t)getpagesize()));
	capture->ring_bytes =
		power_of_two(given->buffer_size ? MAX(given->buffer_size, RING_MIN)
						: MAX(default_ring_bytes(rate),
						      (given->stack_limit ? 8 : 2) * stack_limit));
	if (given->buffer_size && given->buffer_size < RING_MIN)
		log_notice(&plan->log,
			   "sample rings cannot be smaller than 64K, and have that size");
	/* A sample must fit its ring, with room to spare for the next. */
	capture->stack_limit = MIN(stack_limit, capture->ring_bytes / 2) & ~7ULL;
	if (given->stack_limit > capture->ring_bytes / 2)
		log_notice(&plan->log, "the stack limit is lowered to %zuK, half the buffer size",
			   capture->stack_limit / 1024);
}

/*
 * Shrinks the default sizes to fit our cgroup's memory limit, past which the kernel would kill the
 * process without a message. Sizes that the user has given stay.
 */
static int fit_into_memory(struct plan *plan, struct bd_error *error)
{
	const struct memory_allowance memory = own_memory_allowance();
	struct capture_options *capture = &plan->capture;
	struct bd_options *options = &plan->options;
	size_t ring_bytes = capture->ring_bytes;

	if (memory.limit < memory.fixed)
		return fail(error, -ENOMEM,
			    "this cgroup's memory limit is %lluM, and sampling needs over %lluM: "
			    "raise it, or run in another cgroup",
			    memory.limit / MIB, memory.fixed / MIB);
	while (!options->buffer_size && capture->ring_bytes >= 4 * capture->stack_limit &&
	       capture->ring_bytes > 512 * KIB &&
	       2 * capture->ring_bytes * online_cpus() > memory.share)
		capture->ring_bytes /= 2;
	if (capture->ring_bytes < ring_bytes)
		log_notice(&plan->log, "this cgroup's memory is short, so sample rings have %zuK",
			   capture->ring_bytes / 1024);
	if (options->window_ns && !capture->given.window_bytes &&
	    options->window_bytes > memory.share) {
		options->window_bytes = memory.share;
		log_notice(&plan->log,
			   "this cgroup's memory is short, so the window keeps at most %lluM",
			   memory.share / MIB);
	}
	return 0;
}

/* BPF and perf give pids in our pid namespace, but /proc in that of whoever mounted it. */
static int check_proc(struct bd_error *error)
{
	char link[16] = "";

	if (readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	    strtol(link, NULL, 10) == getpid())
		return 0;
	return fail(
		error, -ENOENT,
		"/proc does not show this pid namespace: mount it, as `unshare --mount-proc` does");
}

int check_spare_descriptors(struct bd_error *error)
{
	return has_spare_descriptors(SPARE_DESCRIPTORS) ? 0 : fail_no_descriptors(error);
}

static void fill_in_defaults(struct bd_options *options)
{
	options->frequency = options->frequency ?: DEFAULT_FREQUENCY;
	options->window_bytes = options->window_bytes ?: DEFAULT_WINDOW_BYTES;
	options->backlog_bytes = options->backlog_bytes ?: DEFAULT_BACKLOG_BYTES;
	options->occurrence_limit = options->occurrence_limit ?: DEFAULT_OCCURRENCE_LIMIT;
	options->aux_limit = options->aux_limit ?: DEFAULT_AUX_LIMIT;
}

int plan_init(struct plan *plan, const struct bd_options *options, struct bd_error *error)
{
	struct bd_options given = {0};
	int status = options ? sized_read(&given, sizeof(given), options, error) : 0;

	*plan = (struct plan){.log = {given.on_log, given.context},
			      .targets.changing = given.changing_targets};
	status = status ?: check_spare_descriptors(error) ?: check_proc(error);
	status = status ?: check_options(&given, error);
	if (status)
		return status;
	/* The caller's strings need not outlive this call. */
	given.debug_dirs = (const char *const *)text_list_copy(given.debug_dirs);
	given.command = (const char *const *)text_list_copy(given.command);
	plan->names = container_names_create(TAKE(given.host_root));
	plan->resolver = given.resolve ? resolver_create(given.resolve, given.context) : NULL;
	plan->options = plan->capture.given = given;
	fill_in_defaults(&plan->options);
	if (!given.debug_dirs || !given.command || !plan->names ||
	    (given.resolve && !plan->resolver))
		return fail_no_memory(error);
	return container_names_check_root(plan->names, error);
}

void plan_deinit(struct plan *plan)
{
	free((void *)plan->options.debug_dirs);
	free((void *)plan->options.command);
	vec_for_each(spec, &plan->events)
		event_spec_deinit(spec);
	vec_free(&plan->events);
	container_names_destroy(plan->names);
	resolver_close(plan->resolver);
	target_list_deinit(&plan->target_list);
	capture_targets_deinit(&plan->targets);
}

static int check_name(struct plan *plan, const struct target *target, struct bd_error *error)
{
	struct bd_error finding;

	/* The host may know of a container before it runs, or by a name of its own. */
	if (target->kind < BD_TARGET_CONTAINER || plan->resolver || plan->targets.changing)
		return 0;

	int status = container_target_check(plan->names, target->kind, target->name, &finding);

	if (status < 0)
		return fail(error, status, "%s", finding.message);
	if (status)
		log_warning(&plan->log, "%s", finding.message);
	return 0;
}

int plan_add_target(struct plan *plan, const struct bd_target *given, struct bd_error *error)
{
	struct target target;
	int status = target_find(given, &target, error) ?: check_name(plan, &target, error);

	if (!status && vec_push(&plan->target_list.all, target))
		status = fail_no_memory(error);
	if (status)
		free(target.name);
	return status;
}

static int check_event(const struct plan *plan, const struct event_spec *spec,
		       struct bd_error *error)
{
	if (plan->events.count >= EVENT_MAX - 1)
		return fail(error, -E2BIG, "at most %d events can be sampled at once",
			    EVENT_MAX - 1);
	if (event_has_waits(spec) && (spec->live || spec->hidden || spec->no_stack))
		return fail(
			error, -EINVAL,
			"%s measures time and has no single hits: use it with `record` or `top`",
			spec->name);
	if (event_is_memory(spec) && (spec->hidden || spec->no_stack))
		return fail(error, -EINVAL,
			    "%s needs its stacks and a profile: use it with `record` or `top`",
			    spec->name);
	vec_for_each(other, &plan->events) {
		if (strcmp(other->name, spec->name) == 0)
			return fail(error, -EEXIST, "the event %s is given twice", spec->name);
		if (event_has_waits(other) && event_has_waits(spec))
			return fail(error, -EINVAL, "wall includes off-cpu: choose one of them");
		if (event_is_memory(other) && event_is_memory(spec) &&
		    (other->source == spec->source || other->period != spec->period))
			return fail(error, -EINVAL,
				    "alloc and heap can each be given once, and must have the same "
				    "period");
	}
	return 0;
}

int plan_add_event(struct plan *plan, const struct bd_event *event, struct bd_error *error)
{
	struct event_spec spec = {0};
	struct bd_event ours;
	int status =
		sized_read(&ours, sizeof(ours), event, error) ?: check_rate(ours.frequency, error);

	if (status)
		return status;
	if (!ours.name || (ours.frequency && ours.period))
		return fail(error, -EINVAL,
			    "an event needs a name, and at most one of a frequency and a period");
	status = event_spec_parse(&ours, plan->options.frequency, &spec, error);
	if (!status)
		return plan_add_spec(plan, spec, error);
	event_spec_deinit(&spec);
	return status;
}

int plan_add_spec(struct plan *plan, struct event_spec spec, struct bd_error *error)
{
	int status = check_event(plan, &spec, error);

	if (!status && vec_push(&plan->events, spec))
		status = fail_no_memory(error);
	if (status) {
		event_spec_deinit(&spec);
		return status;
	}

	struct event_spec *events = plan->events.items;

	for (size_t i = plan->events.count - 1; i && events[i - 1].hidden && !spec.hidden; i--) {
		events[i] = events[i - 1];
		events[i - 1] = spec;
	}
	return 0;
}

static bool is_switched(const char *variable, const char *value)
{
	return strcmp(secure_getenv(variable) ?: "", value) == 0;
}

static void describe_capture(struct plan *plan)
{
	struct capture_options *capture = &plan->capture;

	capture->events = plan->events.items;
	capture->event_count = plan->events.count;
	capture->targets = &plan->targets;
	capture->log = &plan->log;
	capture->label_hierarchy = cgroup_label_hierarchy();
	/* Hardware trace has times, but not the generations by which BPF orders mappings. */
	capture->perf_mappings = plan->aux.spec || is_switched(MAPPINGS_SWITCH, "perf");
	capture->compatible_bpf = is_switched(BPF_SWITCH, "compatible");
	capture->no_resume_hook = is_switched(WAITS_SWITCH, "blind");
}

static int check_wakers(const struct plan *plan, struct bd_error *error)
{
	bool has_waits = false;

	vec_for_each(spec, &plan->events)
		has_waits |= event_has_waits(spec);
	if (plan->options.wakers && !has_waits)
		return fail(error, -EINVAL,
			    "only waits have wakers: add the event off-cpu or wall");
	return 0;
}

int plan_settle(struct plan *plan, struct bd_error *error)
{
	const struct bd_event clock = {.size = sizeof(clock), .name = "cpu-clock"};
	bool has_event = plan->events.count && !plan->events.items[0].hidden;

	if (!plan->target_list.all.count && !plan->targets.changing)
		return fail(error, -EINVAL, "the collector has no target: add one first");
	capture_targets_deinit(&plan->targets);
	if (target_list_for_capture(&plan->target_list, false, &plan->targets))
		return fail_no_memory(error);

	int status =
		has_event || plan->options.live_processes ? 0 : plan_add_event(plan, &clock, error);

	status = status ?: check_wakers(plan, error) ?: plan_settle_aux(plan, error);
	if (status)
		return status;
	plan->is_live = plan->options.live_processes && plan->options.on_occurrence;
	vec_for_each(spec, &plan->events) {
		if (event_is_memory(spec) && plan->targets.machine)
			return fail(error, -EINVAL,
				    "%s would slow every allocation on the machine: give a "
				    "command, or choose processes, a cgroup or a container",
				    spec->name);
	}
	vec_for_each(spec, &plan->events)
		plan->is_live |= spec->live && plan->options.on_occurrence;
	describe_capture(plan);
	choose_sizes(plan);
	return fit_into_memory(plan, error);
}

static int add_profile_event(struct bd_profile *profile, const struct plan *plan,
			     const struct event_spec *spec)
{
	int name = strings_intern(&profile->strings, spec->name);
	struct profile_event event = {.name = name};

	vec_for_each(process, &plan->targets.processes) {
		if (!process->with_children && !plan->targets.machine)
			event.unseen = BD_UNSEEN_CHILDREN_AS_ASKED;
	}
	if (event_has_waits(spec)) {
		event.unit = UNIT_MICROSECONDS;
	} else if (event_is_memory(spec)) {
		event.unit = spec->source == SOURCE_HEAP ? UNIT_HELD_BYTES : UNIT_BYTES;
		event.period = spec->period;
	} else if (spec->source != SOURCE_COUNTER) {
		event.period = spec->frequency ? 0 : spec->period;
	} else if (!spec->attr.freq) {
		event.period = spec->attr.sample_period;
		event.period_is_time = spec->period_is_time;
	}
	return name < 0 ? name : vec_push(&profile->events, event);
}

struct bd_profile *plan_create_profile(const struct plan *plan)
{
	struct bd_profile *profile = profile_create();
	struct utsname system = {0};

	if (!profile)
		return NULL;
	uname(&system);

	int host = strings_intern(&profile->strings, system.nodename);
	int release = strings_intern(&profile->strings, system.release);
	int architecture = strings_intern(&profile->strings, system.machine);
	int status = MIN(0, MIN(host, MIN(release, architecture)));

	profile->info = (struct profile_info){
		.host = host,
		.kernel_release = release,
		.architecture = architecture,
		.cpu_count = sysconf(_SC_NPROCESSORS_ONLN),
	};
	vec_for_each(spec, &plan->events)
		status = status ?: add_profile_event(profile, plan, spec);
	if (!status)
		return profile;
	bd_profile_destroy(profile);
	return NULL;
}
