/* Capture by BPF: a sampler that writes to twin rings, and hooks that send the metadata. */
#include <bpf/libbpf.h>
#include <fcntl.h>

#include "capture/backend.h"
#include "capture/bpf/cpu_rings.h"
#include "capture/bpf/hook_check.h"
#include "capture/bpf/memory_hooks.h"
#include "capture/bpf/settings.h"
#include "capture/bpf/wait_hooks.h"
#include "capture/jitter.h"
#include "event/free_list.h"

#define NOTICE_BYTES_WITH_MAPPINGS (1 * MIB)
/* A notice ring that carries no mappings is smaller by this factor. */
#define MAPPINGS_FACTOR 16

/* How much of a kernel's count has been reported as lost, and when the count was last read. */
struct loss_counter {
	uint64_t reported, checked;
};

struct bpf_capture {
	struct capture base;
	struct programs programs;
	struct cpu_config config;
	struct attachment probes[EVENT_MAX]; /* the events that are opened once */
	size_t probe_count;
	struct bpf_link *static_probes[EVENT_MAX]; /* by event */
	struct wait_hooks waits;
	struct memory_hooks memory;
	struct cpu_rings *cpus;
	struct record_clock clock;
	struct ring_copy copy;
	struct free_list free_list;
	struct loss_counter dropped, skipped, untracked;
};

/* What these rings lose counts as lost metadata, so a larger metadata size must enlarge them. */
static size_t notice_bytes(const struct capture_options *options, size_t cpus, bool with_mappings)
{
	size_t bytes = NOTICE_BYTES_WITH_MAPPINGS;

	while (2 * bytes * MAX(cpus, 4) <= options->metadata_bytes)
		bytes *= 2;
	return with_mappings ? bytes : bytes / MAPPINGS_FACTOR;
}

static int choose_mapping_source(struct bpf_capture *capture, const struct capture_options *options,
				 struct bd_error *error)
{
	CLEANUP(record_list_clear) struct record_list leftovers = {0};
	struct programs *programs = &capture->programs;
	int status = programs_probe(programs, PROBE_TRACK_SELF);

	if (status)
		return fail(error, status, "cannot run a BPF program: %s", errno_text(status));

	bool wants_hook = programs->compatible ? programs->has_vma_hooks : !options->perf_mappings;
	bool by_hook = wants_hook && mapping_hook_works(programs);

	programs_probe(programs, PROBE_FORGET_SELF);
	programs_read_metadata(programs, &leftovers);
	if (wants_hook && !by_hook)
		log_notice(options->log,
			   "the BPF mapping hook does not work on this kernel; using perf's "
			   "records, which miss code that mremap moves");
	if (!by_hook)
		programs_detach_vma_hooks(programs);
	programs->shared->mappings_elsewhere = !by_hook;
	capture->config.with_mmap2 = !by_hook;
	capture->config.notice_bytes =
		notice_bytes(options, capture->base.facts.cpu_count, !by_hook);
	capture->clock.versions_by_time = capture->base.facts.versions_by_time = !by_hook;
	capture->base.facts.mapping_source = !by_hook		    ? "perf/mmap2"
					     : programs->compatible ? "fentry/vma"
								    : "tp_btf/ma_write";
	return 0;
}

static int watch_cpu(struct bpf_capture *capture, const struct cpu_rings *rings)
{
	return capture_watch(&capture->base, rings->twins[0].fd, WAKE_SAMPLES)
		       ?: capture_watch(&capture->base, rings->twins[1].fd, WAKE_SAMPLES)
		       ?: capture_watch(&capture->base, rings->notices.fd, WAKE_OTHER);
}

static void keep_rate(struct bpf_capture *capture, size_t event, struct jittered_rate rate)
{
	const struct event_spec *spec = &capture->config.events[event];
	volatile struct shared_state *shared = capture->programs.shared;
	bool sees_all = !spec->attr.exclude_user && !spec->attr.exclude_kernel;

	capture->config.rates[event] = rate.period;
	shared->discard_share[event] = rate.discard_share;
	shared->tick_ns[event] = spec->period_is_time && sees_all ? rate.period : 0;
}

static void jitter_counters(struct bpf_capture *capture)
{
	for (size_t event = 0; event < capture->config.event_count; event++) {
		const struct event_spec *spec = &capture->config.events[event];
		uint64_t rate = event_is_software_count(spec) ? 1 : spec->attr.sample_period;

		if (event_has_counter(spec))
			keep_rate(capture, event, jitter(spec, rate));
	}
}

static int open_cpus(struct bpf_capture *capture, struct bd_error *error)
{
	const struct cpu_config *config = &capture->config;
	int status = capture_watch(&capture->base, capture->programs.metadata_fd, WAKE_OTHER);

	for (uint32_t cpu = 0; !status && cpu < capture->base.facts.cpu_count; cpu++) {
		struct cpu_rings *rings = &capture->cpus[cpu];

		status = cpu_rings_open(rings, cpu, config, error);
		if (status == -ENODEV) {
			status = 0;
			continue;
		}
		if (status)
			return status;
		capture->base.facts.ring_bytes += 2 * config->sample_bytes + config->notice_bytes;
		status = watch_cpu(capture, rings);
	}
	return status ? fail(error, status, "cannot watch the rings: %s", errno_text(status)) : 0;
}

/* Opens a tracepoint or probe. For a counter, it only checks that some CPU has opened it. */
static int open_event(struct bpf_capture *capture, size_t event, const struct logger *log,
		      struct bd_error *error)
{
	const struct event_spec *spec = &capture->config.events[event];
	bool counted = false;
	int online = -1;

	for (size_t cpu = capture->base.facts.cpu_count; cpu--;) {
		counted |= capture->cpus[cpu].event_ids[event];
		online = cpu_rings_are_open(&capture->cpus[cpu]) ? (int)cpu : online;
	}
	if (event_has_counter(spec))
		return counted ? 0 : event_spec_refused(spec, -ENOENT, error);
	if (spec->source == SOURCE_OFF_CPU || event_is_traced(spec))
		return 0;
	if (event_is_memory(spec))
		return memory_hooks_check(spec, error);
	if (spec->source == SOURCE_USDT) {
		int status = programs_attach_usdt(&capture->programs, spec, event, log,
						  &capture->static_probes[event]);

		return status ? fail(error, status, "cannot attach to %s: %s", spec->name,
				     errno_text(status))
			      : 0;
	}

	/* The event stays disabled: its program runs all the same, and on every CPU. */
	int status = attachment_open(&capture->probes[capture->probe_count], spec, spec->attr,
				     online, &capture->programs, event, error);

	capture->probe_count += !status;
	return status;
}

static int retarget(struct capture *base, const struct capture_targets *targets,
		    uint32_t leaving_pid)
{
	struct programs *programs = &((struct bpf_capture *)base)->programs;
	int status = 0;

	programs->shared->seeding = false;
	programs_want_no_pids(programs);
	if (!targets)
		return 0;
	vec_for_each(process, &targets->processes) {
		uint64_t flags = (process->with_children ? PROCESS_WITH_CHILDREN : 0) |
				 (process->from_exec ? PROCESS_FROM_EXEC : 0);

		status = status ?: programs_want_pid(programs, process->pid, flags);
	}
	if (status)
		return status;
	programs->shared->machine_excluded = !targets->machine;
	programs->shared->leaving_pid = leaving_pid;
	programs->shared->seeding = targets->processes.count || leaving_pid;
	return 0;
}

static int track(struct bpf_capture *capture, const struct capture_options *options,
		 struct bd_error *error)
{
	const struct capture_targets *targets = options->targets;
	int status = retarget(&capture->base, targets, 0);

	vec_for_each(cgroup, &targets->cgroups)
		status = status ?: capture_set_cgroup_target(&capture->base, *cgroup, true);
	if (status)
		return fail(error, status, "cannot add so many targets: %s", errno_text(status));
	if (capture->programs.shared->pid_level &&
	    (targets->machine || targets->by_name || targets->cgroups.count))
		log_warning(options->log,
			    "only processes in this pid namespace can be profiled: for the host's, "
			    "run with `--pid=host` in Docker, or `hostPID: true` in a pod");
	capture->dropped =
		(struct loss_counter){capture->programs.shared->metadata_dropped, now_ns()};
	capture->skipped = (struct loss_counter){programs_skipped(&capture->programs), now_ns()};
	capture->untracked.checked = now_ns();
	capture->programs.shared->tracking = true;
	return 0;
}

static int set_up(struct capture *base, const struct capture_options *options,
		  struct bd_error *error)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;
	struct settings settings;
	bool any_live = false;
	int status = choose_settings(options, &settings, error);

	if (status)
		return status;
	for (size_t i = 0; i < options->event_count; i++)
		any_live |= options->events[i].live;
	capture->cpus = calloc(settings.cpus, sizeof(*capture->cpus));
	if (!capture->cpus)
		return fail_no_memory(error);
	status = programs_load(&capture->programs, &settings, options, error);
	base->unavailable = status && status != -EMFILE;
	if (status)
		return status;
	capture->config = (struct cpu_config){
		.programs = &capture->programs,
		.sample_bytes = options->ring_bytes,
		.margin = settings.lanes_per_cpu *
			  (settings.payload_limit + sizeof(struct ring_record) + 64),
		.wake_at_once = any_live,
		.exclude_idle = !settings.target_machine || options->given.cpu_idle == BD_IDLE_NONE,
		.events = options->events,
		.event_count = options->event_count,
	};
	capture->clock.offset = time_namespace_offset();
	free_list_init(&capture->free_list);
	capture->copy.free_list = &capture->free_list;
	capture->base.facts = (struct capture_facts){
		.free_list = &capture->free_list,
		.cpu_count = settings.cpus,
		.lane_count = capture->programs.lane_count,
		.ring_bytes = options->metadata_bytes,
		.backend = capture->programs.compatible ? "bpf-compatible" : "bpf",
		.interpreters = &capture->programs.interpreters,
		.hits_reach_every_cpu = true,
	};
	base->extents_link = fcntl(capture->programs.extents_fd, F_DUPFD_CLOEXEC, 0);
	capture->waits =
		(struct wait_hooks){capture->programs.shared, &capture->programs, &capture->clock,
				    settings.wait_event, options->stack_limit};
	if (settings.has_waits)
		capture->base.facts.waits = &capture->waits;
	memory_hooks_init(&capture->memory, capture->programs.skeleton);
	if (settings.memory.mean)
		capture->base.facts.memory = &capture->memory;
	if (hotplug_init(&base->hotplug, settings.cpus, options->event_count))
		return fail_no_memory(error);
	jitter_counters(capture);
	status = choose_mapping_source(capture, options, error) ?: open_cpus(capture, error);
	for (size_t event = 0; !status && event < options->event_count; event++)
		status = open_event(capture, event, options->log, error);
	return status ?: track(capture, options, error);
}

static void detach(struct capture *base)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;

	for (size_t cpu = 0; cpu < capture->base.facts.cpu_count; cpu++)
		cpu_rings_close(&capture->cpus[cpu]);
	while (capture->probe_count)
		attachment_close(&capture->probes[--capture->probe_count]);
	for (size_t event = 0; event < EVENT_MAX; event++)
		bpf_link__destroy(TAKE(capture->static_probes[event]));
	programs_detach(&capture->programs);
	ring_copy_deinit(&capture->copy);
	free_list_deinit(&capture->free_list);
}

static void tear_down(struct capture *base)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;

	detach(base);
	programs_unload(&capture->programs);
	free(capture->cpus);
}

static int start_sampling(struct capture *base, struct bd_error *error)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;

	/* Seeding ends here, since a wanted pid could later be reused by another process. */
	capture->programs.shared->seeding = false;
	capture->programs.shared->sampling = true;
	if (base->facts.waits)
		wait_hooks_start(&capture->waits);
	for (size_t cpu = 0; cpu < capture->base.facts.cpu_count; cpu++) {
		int status = cpu_rings_enable(&capture->cpus[cpu], true);

		if (status)
			return fail(error, status, "cannot start sampling on CPU %zu: %s", cpu,
				    errno_text(status));
	}
	return 0;
}

static void stop_sampling(struct capture *base)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;

	if (base->facts.waits)
		wait_hooks_set_end(&capture->waits);
	programs_stop_sampling(&capture->programs);
	for (size_t cpu = 0; cpu < capture->base.facts.cpu_count; cpu++)
		cpu_rings_enable(&capture->cpus[cpu], false);
}

/* The record is dated at the last check, so that it leaves the merge before what it affects. */
static int report_loss(uint64_t total, struct loss_counter *counter, bool untraceable,
		       struct record_list *out)
{
	uint64_t now = now_ns();

	if (total > counter->reported) {
		struct record *record = record_create(RECORD_METADATA_LOST, counter->checked, 0);

		if (!record)
			return -ENOMEM;
		record->loss.count = total - counter->reported;
		record->loss.end = now;
		record->loss.untraceable = untraceable;
		record_list_push(out, record);
		counter->reported = total;
	}
	counter->checked = now;
	return 0;
}

/* The kernel's note of refused records may come long after the samples that they affect. */
static int report_filled_rings(const struct bpf_capture *capture, struct record_list *out)
{
	for (size_t cpu = 0; cpu < capture->base.facts.cpu_count; cpu++) {
		if (!cpu_rings_are_open(&capture->cpus[cpu]) || !capture->cpus[cpu].notices_filled)
			continue;

		struct record *record = record_create(RECORD_METADATA_LOST, now_ns(), 0);

		if (!record)
			return -ENOMEM;
		record->loss.end = record->time;
		record_list_push(out, record);
	}
	return 0;
}

static int drain_metadata(struct capture *base, struct record_list *out)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;
	struct record_list records = {0};
	bool by_time = capture->clock.versions_by_time;
	int status = 0;

	for (size_t cpu = 0; !status && cpu < capture->base.facts.cpu_count; cpu++)
		status = cpu_rings_drain_notices(&capture->cpus[cpu], &capture->copy, &records);
	status = status ?: programs_read_metadata(&capture->programs, &records);
	record_clock_apply(&capture->clock, &records);
	status = status ?: report_filled_rings(capture, &records);
	for (struct record *record = records.first; record; record = record->next) {
		/* A notices ring tells of a loss only once it has room again. */
		if (record->kind == RECORD_METADATA_LOST) {
			record->time = MIN(record->time, capture->dropped.checked);
			record->loss.untraceable = by_time;
		}
	}
	record_list_move(out, &records);
	return status
		       ?: report_loss(capture->programs.shared->metadata_dropped, &capture->dropped, by_time, out)
		       ?: report_loss(capture->programs.shared->untracked, &capture->untracked, false, out);
}

static int drain_twins(struct bpf_capture *capture, unsigned int twin, struct record_list *out)
{
	int status = 0;

	for (size_t cpu = 0; !status && cpu < capture->base.facts.cpu_count; cpu++)
		status = cpu_rings_drain_twin(&capture->cpus[cpu], twin, capture->config.margin,
					      &capture->copy, out);
	return status;
}

static int drain_all(struct capture *base, struct record_list *out)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;
	volatile struct shared_state *shared = capture->programs.shared;
	unsigned int active = shared->active_ring;
	struct record_list samples = {0};

	free_list_collect(&capture->free_list, now_ns());

	/* The inactive twin holds what was still being written when it was last drained. */
	int status = drain_twins(capture, !active, &samples);

	shared->active_ring = !active;
	status = status ?: drain_twins(capture, active, &samples);
	record_clock_apply(&capture->clock, &samples);
	/* Metadata is drained last, so that no sample arrives before its metadata. */
	status = status ?: drain_metadata(base, out);
	record_list_move(out, &samples);

	uint64_t skipped = programs_skipped(&capture->programs);

	/* The skipped hooks may include the one on forks. */
	if (skipped > capture->skipped.reported)
		shared->forks_missed = true;
	return status ?: report_loss(skipped, &capture->skipped, true, out);
}

static int leave_cpu(struct capture *base, size_t cpu, struct record_list *out)
{
	struct cpu_rings *rings = &((struct bpf_capture *)base)->cpus[cpu];
	int status = cpu_rings_are_open(rings) ? drain_all(base, out) : 0;

	cpu_rings_close(rings);
	return status;
}

static int join_cpu(struct capture *base, size_t cpu, struct bd_error *error)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;
	struct cpu_rings *rings = &capture->cpus[cpu];

	capture->config.within_rate_limit = true;

	int status = cpu_rings_open(rings, cpu, &capture->config, error);

	if (status)
		return status;
	status = watch_cpu(capture, rings) ?: cpu_rings_enable(rings, true);
	return status ? fail(error, status, "%s", errno_text(status)) : 0;
}

/* BPF hooks also run on a CPU that has no events open, so only perf's mappings can be missed. */
static int missed_cpu(struct capture *base, uint64_t since, struct record_list *out)
{
	return base->facts.versions_by_time ? hotplug_report_gap(since, out) : 0;
}

static int prepare_process_scan(const struct capture *base, struct process_scan *scan)
{
	const struct bpf_capture *capture = (const struct bpf_capture *)base;

	scan->clock = capture->clock;
	scan->link = fcntl(capture->programs.process_scan_fd, F_DUPFD_CLOEXEC, 0);
	return scan->link < 0 ? last_errno() : 0;
}

static int set_cgroup_target(struct capture *base, struct cgroup_identity cgroup, bool target)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;

	return programs_set_cgroup_target(&capture->programs,
					  (struct cgroup_key){cgroup.id, cgroup.hierarchy}, target);
}

static int set_rate(struct capture *base, size_t event, uint64_t rate)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;
	struct jittered_rate jittered = jitter(&capture->config.events[event], rate);
	uint64_t before = capture->config.rates[event];

	for (size_t cpu = 0; cpu < base->facts.cpu_count; cpu++) {
		int status = cpu_rings_set_rate(&capture->cpus[cpu], event, jittered.period);

		if (!status)
			continue;
		while (cpu--)
			cpu_rings_set_rate(&capture->cpus[cpu], event, before);
		return status;
	}
	keep_rate(capture, event, jittered);
	return 0;
}

static void count(const struct capture *base, size_t event, struct bd_ledger *ledger)
{
	const struct bpf_capture *capture = (const struct bpf_capture *)base;
	const struct programs *programs = &capture->programs;

	ledger->taken = ledger->dropped = programs->shared->no_lane[event];
	for (size_t lane = 0; lane < programs->lane_count; lane++) {
		ledger->taken += programs->lanes[lane].events[event].taken;
		ledger->dropped += programs->lanes[lane].events[event].dropped;
	}
}

static uint64_t written(const struct capture *base, size_t event, size_t lane)
{
	const struct bpf_capture *capture = (const struct bpf_capture *)base;

	return capture->programs.lanes[lane].events[event].written;
}

static uint64_t skipped_samples(const struct capture *base, size_t event)
{
	return ((const struct bpf_capture *)base)->programs.shared->skipped[event];
}

static uint64_t skipped_hits(const struct capture *base)
{
	return programs_skipped_hits(&((const struct bpf_capture *)base)->programs);
}

const struct capture_backend bpf_backend = {
	.size = sizeof(struct bpf_capture),
	.set_up = set_up,
	.detach = detach,
	.tear_down = tear_down,
	.start_sampling = start_sampling,
	.stop_sampling = stop_sampling,
	.drain_metadata = drain_metadata,
	.drain_all = drain_all,
	.leave_cpu = leave_cpu,
	.join_cpu = join_cpu,
	.missed_cpu = missed_cpu,
	.prepare_process_scan = prepare_process_scan,
	.set_cgroup_target = set_cgroup_target,
	.retarget = retarget,
	.set_rate = set_rate,
	.count = count,
	.written = written,
	.skipped_hits = skipped_hits,
	.skipped_samples = skipped_samples,
};
