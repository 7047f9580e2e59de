/* Chooses the sizes of the rings and of a sample, and maps the rings. */
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "capture/hotplug.h"
#include "capture/perf/sources.h"

/* A record's size has 16 bits. */
#define STACK_BYTES_MAX (63 * KIB)
#define STACK_BYTES_MIN (8 * KIB)
/* Unless the user set a stack limit, it is chosen so that a ring holds this many samples. */
#define SAMPLES_IN_A_RING 64
#define SAMPLE_BYTES_MIN (64 * KIB)
#define METADATA_BYTES_MIN (16 * KIB)
#define METADATA_BYTES_ENOUGH (256 * KIB)
#define RINGS_BUDGET (512 * MIB)
/* All of a sample but its stack and a tracepoint's fields. */
#define RECORD_OVERHEAD (2 * KIB)

/* An offline CPU gets rings too: the events that threads inherit cannot be added to later. */
static bool is_present(size_t cpu)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%zu", cpu);
	return access(path, F_OK) == 0;
}

static int find_features(struct sources *sources, struct bd_error *error)
{
	CLEANUP(cgroup_mounts_deinit) struct cgroup_mounts mounts = {0};
	const struct perf_event_attr dummy = {DUMMY_EVENT};
	struct perf_event_attr kernel = dummy, losses = dummy, cgroups = dummy;
	int status = event_try(dummy);

	if (status == -EACCES || status == -EPERM)
		return fail(error, status,
			    "not permitted to open perf events: run as root, with sudo, or set "
			    "kernel.perf_event_paranoid to 2; in a container, add CAP_PERFMON");
	if (status)
		return event_open_failed(NULL, status, 0, error);
	kernel.exclude_kernel = 0;
	losses.read_format = PERF_FORMAT_LOST;
	cgroups.sample_type = PERF_SAMPLE_CGROUP;
	sources->user_only = event_try(kernel) != 0;
	sources->counts_losses = event_try(losses) == 0;
	sources->with_cgroups = event_try(cgroups) == 0 && !cgroup_mounts_init(&mounts, NULL) &&
				perf_cgroup_mount(&mounts);
	return 0;
}

static void choose_sizes(struct sources *sources, const struct capture_options *options)
{
	size_t cpus = MAX(1, sysconf(_SC_NPROCESSORS_ONLN));
	size_t rings = cpus * MAX(1, sources->event_count);

	/* Every sample takes the room of the largest, so these rings fill far faster than BPF's. */
	sources->sample_bytes = options->ring_bytes;
	while (!options->given.buffer_size &&
	       sources->sample_bytes < MAX(4 * options->ring_bytes, 4 * MIB) &&
	       2 * sources->sample_bytes * rings <= RINGS_BUDGET)
		sources->sample_bytes *= 2;
	sources->metadata_bytes = MAX(options->metadata_bytes, METADATA_BYTES_MIN);
	while (sources->metadata_bytes > METADATA_BYTES_ENOUGH &&
	       sources->metadata_bytes * cpus > options->metadata_bytes)
		sources->metadata_bytes /= 2;
}

static void choose_rates(struct sources *sources)
{
	for (size_t event = 0; event < sources->event_count; event++) {
		const struct event_spec *spec = &sources->events[event];

		if (spec->source == SOURCE_COUNTER)
			sources->rates[event] = jitter(spec, spec->attr.sample_period);
		else if (spec->frequency || spec->hits_are_timed)
			sources->rates[event].period = spec->frequency;
		else
			sources->rates[event] = jitter(spec, spec->period);
	}
}

static size_t stack_bytes_for(size_t ring_bytes, const struct capture_options *options)
{
	size_t share = ring_bytes / (options->given.stack_limit ? 8 : SAMPLES_IN_A_RING);

	return MIN(MIN(options->stack_limit, STACK_BYTES_MAX), MAX(share, STACK_BYTES_MIN));
}

static int open_cpu(struct sources *sources, size_t cpu, const struct capture_options *options)
{
	/* Waking at once catches short-lived files, but on a whole machine it would never stop. */
	bool at_once = options->given.live_processes || !options->targets->machine;
	struct channel *channel = sources_metadata(sources, cpu);
	long depth = read_number_at(AT_FDCWD, "/proc/sys/kernel/perf_event_max_stack", 0);

	channel_init(channel, (struct raw_source){.cpu = cpu}, sources->counts_losses, 0, 0);

	int status = channel_open(channel, sources->metadata_bytes,
				  at_once ? 1 : sources->metadata_bytes / 8, false);

	sources->ring_bytes += sources->metadata_bytes;
	for (size_t event = 0; !status && event < sources->event_count; event++) {
		const struct event_spec *spec = &sources->events[event];
		const struct raw_source source = {
			cpu, event, .kernel_depth_max = depth > 0 ? depth : PERF_MAX_STACK_DEPTH};

		if (event_is_traced(spec))
			continue;
		channel = sources_channel(sources, cpu, event);
		channel_init(channel, source, sources->counts_losses,
			     sources->stack_bytes + spec->fields_size + RECORD_OVERHEAD,
			     sources->rates[event].discard_share);
		status = channel_open(channel, sources->sample_bytes,
				      spec->live ? 1 : sources->sample_bytes / 8, true);
		sources->ring_bytes += sources->sample_bytes;
	}
	return status;
}

static bool shrink(struct sources *sources)
{
	if (sources->metadata_bytes > MAX(sources->sample_bytes / 16, 4 * METADATA_BYTES_MIN))
		sources->metadata_bytes /= 2;
	else if (sources->sample_bytes > SAMPLE_BYTES_MIN)
		sources->sample_bytes /= 2;
	else
		return false;
	return true;
}

int sources_open_rings(struct sources *sources, const struct capture_options *options,
		       struct bd_error *error)
{
	int cpus = count_possible_cpus(error),
	    status = cpus < 0 ? cpus : find_features(sources, error);
	size_t cpu = 0;

	if (status)
		return status;
	sources->channels = calloc(cpus * (options->event_count + 1), sizeof(struct channel));
	if (!sources->channels)
		return fail_no_memory(error);
	sources->cpu_count = cpus;
	sources->events = options->events;
	sources->event_count = options->event_count;
	sources->exclude_idle =
		options->given.cpu_idle == BD_IDLE_NONE || !options->targets->machine;
	sources->with_symbols = options->targets->machine && !sources->user_only;
	choose_sizes(sources, options);
	choose_rates(sources);

	size_t wanted_stack = stack_bytes_for(sources->sample_bytes, options);

	do {
		sources_close(sources);
		sources->ring_bytes = 0;
		sources->stack_bytes = stack_bytes_for(sources->sample_bytes, options);
		for (cpu = 0, status = 0; !status && cpu < sources->cpu_count; cpu++)
			status = is_present(cpu) ? open_cpu(sources, cpu, options) : 0;
	} while (status == -ENOBUFS && shrink(sources));
	sources->shrunk = sources->event_count && (sources->sample_bytes < options->ring_bytes ||
						   sources->stack_bytes < wanted_stack);
	if (status == -ENOBUFS)
		return fail(error, status,
			    "cannot lock memory for even the smallest rings: raise `ulimit -l`, or "
			    "end this user's other profilers");
	return status ? event_open_failed(NULL, status, (int)cpu - 1, error) : 0;
}

void sources_close(struct sources *sources)
{
	for (size_t i = 0; i < sources->cpu_count * (sources->event_count + 1); i++)
		channel_close(&sources->channels[i]);
	vec_free(&sources->waiting);
	fd_list_close(&sources->cgroups);
}

void sources_deinit(struct sources *sources)
{
	sources_close(sources);
	map_deinit(&sources->origins);
	map_deinit(&sources->attached);
	free(sources->channels);
}
