#include "collector/plan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/sized.h"
#include "base/text.h"

#define DEFAULT_FREQUENCY 97
#define DEFAULT_STACK_LIMIT (256 * KIB)
#define DEFAULT_METADATA_BYTES (4 * MIB)
/* The kernel's timer goes no faster. */
#define FREQUENCY_MAX 100000
#define RING_MIN (64 * KIB)
#define RING_MAX GIB
#define STACK_LIMIT_MIN 256
#define STACK_LIMIT_MAX (16 * MIB)
/* All CPUs' sample rings together, by default. */
#define RINGS_BUDGET (512 * MIB)
#define MAX_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"

static uint64_t power_of_two(uint64_t at_least)
{
	return at_least > 1 ? 1ULL << (64 - __builtin_clzll(at_least - 1)) : 1;
}

static int check_rate(uint32_t frequency, struct bd_error *error)
{
	AUTO_FREE char *text = NULL;
	uint64_t limit = read_file_at(AT_FDCWD, MAX_RATE_PATH, KIB, &text, NULL)
				 ? FREQUENCY_MAX
				 : strtoull(text, NULL, 10);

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

/* Room for some tens of milliseconds of deep stacks, while the reader waits for a CPU. */
static uint64_t default_ring_bytes(uint32_t frequency)
{
	uint64_t wanted = frequency <= 250 ? 512 * KIB : frequency <= 2500 ? 4 * MIB : 8 * MIB;
	uint64_t share = RINGS_BUDGET / 2 / power_of_two(MAX(1, sysconf(_SC_NPROCESSORS_ONLN)));

	return MAX(512 * KIB, MIN(wanted, share));
}

static int choose_sizes(struct plan *plan, const struct bd_options *options, uint32_t frequency,
			struct bd_error *error)
{
	uint64_t stack_limit = options->stack_limit ?: DEFAULT_STACK_LIMIT;

	if (options->buffer_size > RING_MAX || options->metadata_size > RING_MAX)
		return fail(error, -ERANGE, "a buffer may be at most 1G");
	if (stack_limit < STACK_LIMIT_MIN || stack_limit > STACK_LIMIT_MAX)
		return fail(error, -ERANGE, "the stack limit must be from %d bytes to 16M",
			    STACK_LIMIT_MIN);
	plan->metadata_bytes = power_of_two(
		MAX(options->metadata_size ?: DEFAULT_METADATA_BYTES, (uint64_t)getpagesize()));
	plan->ring_bytes = power_of_two(
		options->buffer_size ? MAX(options->buffer_size, RING_MIN)
				     : MAX(default_ring_bytes(frequency),
					   (options->stack_limit ? 8 : 2) * stack_limit));
	if (options->buffer_size && options->buffer_size < RING_MIN)
		log_notice(&plan->log,
			   "sample rings cannot be smaller than 64K, and have that size");
	/* A sample must fit its ring, with room to spare for the next. */
	plan->stack_limit = MIN(stack_limit, plan->ring_bytes / 2) & ~7ULL;
	if (options->stack_limit > plan->ring_bytes / 2)
		log_notice(&plan->log, "the stack limit is lowered to %zuK, half the buffer size",
			   plan->stack_limit / 1024);
	return 0;
}

/* BPF and perf number processes as we do; /proc numbers them as whoever mounted it. */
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

int plan_init(struct plan *plan, const struct bd_options *options, struct bd_error *error)
{
	struct bd_options ours = {0};
	int status = options ? sized_read(&ours, sizeof(ours), options, error) : 0;
	uint32_t frequency = ours.frequency ?: DEFAULT_FREQUENCY;

	*plan = (struct plan){
		.log = {ours.on_log, ours.context},
		.period_ns = NS_PER_S / frequency,
		.no_dwarf = ours.no_dwarf,
	};
	status = status ?: check_proc(error) ?: check_rate(frequency, error)
			?: choose_sizes(plan, &ours, frequency, error);
	if (status)
		return status;
	plan->debug_dirs = text_list_copy(ours.debug_dirs);
	plan->names = container_names_create(ours.host_root);
	if (!plan->debug_dirs || !plan->names)
		return fail_no_memory(error);
	return container_names_check_root(plan->names, error);
}

void plan_deinit(struct plan *plan)
{
	free(plan->debug_dirs);
	if (plan->names)
		container_names_destroy(plan->names);
	vec_free(&plan->targets.processes);
	vec_free(&plan->targets.cgroups);
	vec_for_each(target, &plan->named_targets)
		free(target->pattern);
	vec_free(&plan->named_targets);
}

static int add_process(struct plan *plan, const struct bd_target *target, struct bd_error *error)
{
	AUTO_FREE char *text = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", target->pid);
	if (target->pid <= 0 || read_file_at(AT_FDCWD, path, MIB, &text, NULL))
		return fail(error, -ESRCH,
			    "no process has the pid %d: find it with `ps` or `pgrep`", target->pid);

	/* A thread's id stands for its process. */
	const char *field = strstr(text, "\nTgid:");
	const struct process_target process = {
		.pid = field ? strtoul(field + strlen("\nTgid:"), NULL, 10) : (uint32_t)target->pid,
		.with_children = !target->no_children,
		.from_exec = target->from_exec,
	};

	return vec_push(&plan->targets.processes, process) ? fail_no_memory(error) : 0;
}

static int add_cgroup(struct plan *plan, const char *path, struct bd_error *error)
{
	struct cgroup_identity identity;
	int status = cgroup_identify(path, &identity, error);

	if (status)
		return status;
	return vec_push(&plan->targets.cgroups, identity) ? fail_no_memory(error) : 0;
}

static int add_named(struct plan *plan, const struct bd_target *target, struct bd_error *error)
{
	struct bd_error finding;
	int status = container_target_check(plan->names, target->kind, target->name, &finding);

	if (status < 0)
		return fail(error, status, "%s", finding.message);
	if (status)
		log_warning(&plan->log, "%s", finding.message);

	char *pattern = strdup(target->name);

	if (!pattern ||
	    vec_push(&plan->named_targets, (struct named_target){target->kind, pattern})) {
		free(pattern);
		return fail_no_memory(error);
	}
	plan->targets.by_name = true;
	return 0;
}

int plan_add_target(struct plan *plan, const struct bd_target *target, struct bd_error *error)
{
	struct bd_target ours;
	int status = sized_read(&ours, sizeof(ours), target, error);

	if (status)
		return status;
	if (ours.kind == BD_TARGET_MACHINE) {
		plan->targets.machine = true;
		return 0;
	}
	if (ours.kind == BD_TARGET_PROCESS)
		return add_process(plan, &ours, error);
	if (ours.kind > BD_TARGET_POD)
		return fail(error, -EINVAL, "unknown kind of target: %d", ours.kind);
	if (!ours.name || !*ours.name)
		return fail(error, -EINVAL, "a cgroup, container or pod target needs a name");
	return ours.kind == BD_TARGET_CGROUP ? add_cgroup(plan, ours.name, error)
					     : add_named(plan, &ours, error);
}

bool plan_has_targets(const struct plan *plan)
{
	const struct capture_targets *targets = &plan->targets;

	return targets->machine || targets->by_name || targets->processes.count ||
	       targets->cgroups.count;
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
	int name = strings_intern(&profile->strings, "cpu-clock");
	const struct profile_event event = {
		.name = name, .period_is_time = true, .period = plan->period_ns};

	profile->info = (struct profile_info){
		.host = host,
		.kernel_release = release,
		.architecture = architecture,
		.cpu_count = sysconf(_SC_NPROCESSORS_ONLN),
	};
	if (host >= 0 && release >= 0 && architecture >= 0 && name >= 0 &&
	    !vec_push(&profile->events, event))
		return profile;
	bd_profile_destroy(profile);
	return NULL;
}
