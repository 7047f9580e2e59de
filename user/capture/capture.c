#include "capture/capture.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/epoll.h>

#include "capture/cpu_rings.h"
#include "capture/hook_check.h"
#include "capture/settings.h"

#define NOTICE_BYTES (64 * KIB)
#define NOTICE_BYTES_WITH_MAPPINGS (1 * MIB)
#define SKIP_CHECK_NS (50 * NS_PER_MS)

enum wake_source {
	WAKE_OTHER,
	WAKE_SAMPLES,
};

struct capture {
	struct programs programs;
	struct cpu_config config;
	struct attachment probes[EVENT_MAX]; /* the events that are opened once */
	size_t probe_count;
	size_t stack_limit;
	struct cpu_rings *cpus;
	struct capture_facts facts;
	struct record_clock clock;
	struct ring_copy copy;
	int epoll, wake_fd;
	/* What has been reported as lost, and when that was last looked at. */
	uint64_t dropped, dropped_checked, skipped, skipped_checked;
};

static int choose_mapping_source(struct capture *capture, const struct capture_options *options,
				 struct bd_error *error)
{
	CLEANUP(record_list_clear) struct record_list leftovers = {0};
	struct programs *programs = &capture->programs;
	int status = programs_probe(programs, PROBE_TRACK_SELF);

	if (status)
		return fail(error, status, "cannot run a BPF program: %s", errno_text(status));

	bool by_hook = !options->perf_mappings && mapping_hook_works(programs);

	programs_probe(programs, PROBE_FORGET_SELF);
	programs_read_metadata(programs, &leftovers);
	if (!by_hook && !options->perf_mappings)
		log_notice(options->log,
			   "the BPF mapping hook does not work on this kernel; using perf's "
			   "records, which miss code that mremap moves");
	programs->shared->mappings_elsewhere = !by_hook;
	capture->config.with_mmap2 = !by_hook;
	capture->config.notice_bytes = by_hook ? NOTICE_BYTES : NOTICE_BYTES_WITH_MAPPINGS;
	capture->clock.versions_by_time = capture->facts.versions_by_time = !by_hook;
	capture->facts.mapping_source = by_hook ? "tp_btf/ma_write" : "perf/mmap2";
	return 0;
}

/* Edge-triggered: the metadata ringbuf is readable long before it is worth a wake-up. */
static int watch(struct capture *capture, int fd, enum wake_source source)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u32 = source};

	return epoll_ctl(capture->epoll, EPOLL_CTL_ADD, fd, &event) ? last_errno() : 0;
}

static int open_cpus(struct capture *capture, struct bd_error *error)
{
	const struct cpu_config *config = &capture->config;
	int status = watch(capture, programs_metadata_fd(&capture->programs), WAKE_OTHER);

	for (uint32_t cpu = 0; !status && cpu < capture->facts.cpu_count; cpu++) {
		struct cpu_rings *rings = &capture->cpus[cpu];

		status = cpu_rings_open(rings, cpu, config, error);
		if (status == -ENODEV) {
			status = 0;
			continue;
		}
		if (status)
			return status;
		capture->facts.ring_bytes += 2 * config->sample_bytes + config->notice_bytes;
		status = watch(capture, rings->twins[0].fd, WAKE_SAMPLES)
				 ?: watch(capture, rings->twins[1].fd, WAKE_SAMPLES)
				 ?: watch(capture, rings->notices.fd, WAKE_OTHER);
	}
	return status ? fail(error, status, "cannot watch the rings: %s", errno_text(status)) : 0;
}

/* Counters are open by now, on each CPU that has them. */
static int open_event(struct capture *capture, size_t event, struct bd_error *error)
{
	const struct event_spec *spec = &capture->config.events[event];
	bool counted = false;
	int online = -1;

	for (size_t cpu = capture->facts.cpu_count; cpu--;) {
		counted |= capture->cpus[cpu].event_ids[event];
		online = cpu_rings_are_open(&capture->cpus[cpu]) ? (int)cpu : online;
	}
	if (event_has_counter(spec))
		return counted ? 0 : event_spec_refused(spec, -ENOENT, error);
	if (spec->source == SOURCE_OFF_CPU)
		return 0;

	/* The event stays disabled: its program runs all the same, and on every CPU. */
	int status = attachment_open(&capture->probes[capture->probe_count], spec, spec->attr,
				     online, programs_sampler_fd(&capture->programs, spec->source),
				     event, error);

	capture->probe_count += !status;
	return status;
}

static int track(struct capture *capture, const struct capture_options *options,
		 struct bd_error *error)
{
	const struct capture_targets *targets = options->targets;
	int status = 0;

	vec_for_each(process, &targets->processes) {
		uint64_t flags = (process->with_children ? PROCESS_WITH_CHILDREN : 0) |
				 (process->from_exec ? PROCESS_FROM_EXEC : 0);

		status = status ?: programs_want_pid(&capture->programs, process->pid, flags);
	}
	vec_for_each(cgroup, &targets->cgroups)
		status = status ?: capture_set_cgroup_target(capture, *cgroup, true);
	if (status)
		return fail(error, status, "cannot add so many targets: %s", errno_text(status));
	if (capture->programs.shared->pid_level &&
	    (targets->machine || targets->by_name || targets->cgroups.count))
		log_warning(options->log,
			    "only processes in this pid namespace can be profiled: for the host's, "
			    "run with `--pid=host` in Docker, or `hostPID: true` in a pod");
	capture->dropped = capture->programs.shared->metadata_dropped;
	capture->skipped = programs_skipped(&capture->programs);
	capture->dropped_checked = capture->skipped_checked = now_ns();
	capture->programs.shared->seeding = targets->processes.count > 0;
	capture->programs.shared->tracking = true;
	return 0;
}

static int set_up(struct capture *capture, const struct capture_options *options,
		  struct bd_error *error)
{
	int cpus = libbpf_num_possible_cpus();
	struct program_sizes sizes = {.cpus = cpus, .metadata_bytes = options->metadata_bytes};
	struct settings settings;
	bool any_live = false;

	for (size_t i = 0; i < options->event_count; i++) {
		sizes.sources |= 1U << options->events[i].source;
		any_live |= options->events[i].live;
	}
	if (cpus <= 0)
		return fail(error, -ENOENT, "cannot count the CPUs: mount sysfs on /sys");
	capture->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (capture->epoll < 0)
		return fail(error, last_errno(), "cannot make an epoll: %s", errno_text(-errno));
	capture->cpus = calloc(cpus, sizeof(*capture->cpus));
	if (!capture->cpus)
		return fail_no_memory(error);

	int status = choose_settings(options, &settings, error)
			     ?: programs_load(&capture->programs, &settings, &sizes, options->log,
					      error);

	if (status)
		return status;
	capture->stack_limit = options->stack_limit;
	capture->config = (struct cpu_config){
		.programs = &capture->programs,
		.sample_bytes = options->ring_bytes,
		.margin = settings.lanes_per_cpu *
			  (settings.payload_limit + sizeof(struct ring_record) + 64),
		.wake_at_once = any_live,
		.exclude_idle = !options->targets->machine || options->cpu_idle == BD_IDLE_NONE,
		.events = options->events,
		.event_count = options->event_count,
	};
	capture->clock.offset = time_namespace_offset();
	capture->facts = (struct capture_facts){
		.cpu_count = cpus,
		.lane_count = capture->programs.lane_count,
		.ring_bytes = options->metadata_bytes,
		.backend = "bpf",
	};
	status = choose_mapping_source(capture, options, error) ?: open_cpus(capture, error);
	for (size_t event = 0; !status && event < options->event_count; event++)
		status = open_event(capture, event, error);
	return status ?: track(capture, options, error);
}

int capture_create(const struct capture_options *options, struct capture **capture,
		   struct bd_error *error)
{
	struct capture *created = calloc(1, sizeof(*created));

	if (!created)
		return fail_no_memory(error);
	created->epoll = created->wake_fd = -1;

	int status = set_up(created, options, error);

	if (status)
		capture_destroy(created);
	else
		*capture = created;
	return status;
}

void capture_detach(struct capture *capture)
{
	for (size_t cpu = 0; cpu < capture->facts.cpu_count; cpu++)
		cpu_rings_close(&capture->cpus[cpu]);
	while (capture->probe_count)
		attachment_close(&capture->probes[--capture->probe_count]);
	programs_detach(&capture->programs);
	ring_copy_deinit(&capture->copy);
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	capture_detach(capture);
	programs_unload(&capture->programs);
	close_fd(&capture->epoll);
	free(capture->cpus);
	free(capture);
}

int capture_start_sampling(struct capture *capture, struct bd_error *error)
{
	/* From here on, a wanted pid could be some later process's. */
	capture->programs.shared->seeding = false;
	capture->programs.shared->sampling = true;
	for (size_t cpu = 0; cpu < capture->facts.cpu_count; cpu++) {
		int status = cpu_rings_enable(&capture->cpus[cpu], true);

		if (status)
			return fail(error, status, "cannot start sampling on CPU %zu: %s", cpu,
				    errno_text(status));
	}
	return 0;
}

void capture_stop_sampling(struct capture *capture)
{
	programs_stop_sampling(&capture->programs);
	for (size_t cpu = 0; cpu < capture->facts.cpu_count; cpu++)
		cpu_rings_enable(&capture->cpus[cpu], false);
}

bool capture_wait(struct capture *capture, int wake_fd, uint64_t deadline)
{
	struct epoll_event events[64];
	uint64_t now = now_ns(), wait = deadline > now ? deadline - now : 0;
	bool filling = false;

	if (wake_fd != capture->wake_fd && !watch(capture, wake_fd, WAKE_OTHER))
		capture->wake_fd = wake_fd;

	int count = epoll_wait(capture->epoll, events, ARRAY_SIZE(events),
			       (int)((wait + NS_PER_MS - 1) / NS_PER_MS));

	for (int i = 0; i < count; i++)
		filling |= events[i].data.u32 == WAKE_SAMPLES;
	return filling;
}

/* The record is dated at the last check, so that it leaves the merge before what it affects. */
static int report_loss(uint64_t total, uint64_t *reported, uint64_t *checked, bool untraceable,
		       struct record_list *out)
{
	uint64_t now = now_ns();

	if (total > *reported) {
		struct record *record = record_create(RECORD_METADATA_LOST, *checked, 0);

		if (!record)
			return -ENOMEM;
		record->loss.count = total - *reported;
		record->loss.end = now;
		record->loss.untraceable = untraceable;
		record_list_push(out, record);
		*reported = total;
	}
	*checked = now;
	return 0;
}

int capture_drain_metadata(struct capture *capture, struct record_list *out)
{
	struct record_list records = {0};
	bool by_time = capture->clock.versions_by_time;
	int status = 0;

	for (size_t cpu = 0; !status && cpu < capture->facts.cpu_count; cpu++)
		status = cpu_rings_drain_notices(&capture->cpus[cpu], &capture->copy, &records);
	status = status ?: programs_read_metadata(&capture->programs, &records);
	record_clock_apply(&capture->clock, &records);
	for (struct record *record = records.first; record && by_time; record = record->next) {
		/* A notices ring tells of a loss only once it has room again. */
		if (record->kind == RECORD_METADATA_LOST) {
			record->time = MIN(record->time, capture->dropped_checked);
			record->loss.untraceable = true;
		}
	}
	record_list_move(out, &records);
	return status
		       ?: report_loss(capture->programs.shared->metadata_dropped, &capture->dropped,
				      &capture->dropped_checked, by_time, out);
}

static int drain_twins(struct capture *capture, unsigned int twin, struct record_list *out)
{
	int status = 0;

	for (size_t cpu = 0; !status && cpu < capture->facts.cpu_count; cpu++)
		status = cpu_rings_drain_twin(&capture->cpus[cpu], twin, capture->config.margin,
					      &capture->copy, out);
	return status;
}

int capture_drain_all(struct capture *capture, struct record_list *out)
{
	volatile struct shared_state *shared = capture->programs.shared;
	unsigned int active = shared->active_ring;
	struct record_list samples = {0};
	/* The resting twin holds what was still being written when it was last drained. */
	int status = drain_twins(capture, !active, &samples);

	shared->active_ring = !active;
	status = status ?: drain_twins(capture, active, &samples);
	record_clock_apply(&capture->clock, &samples);
	/* Last, so that no sample is ahead of its metadata. */
	status = status ?: capture_drain_metadata(capture, out);
	record_list_move(out, &samples);
	if (!status && now_ns() - capture->skipped_checked >= SKIP_CHECK_NS)
		status = report_loss(programs_skipped(&capture->programs), &capture->skipped,
				     &capture->skipped_checked, true, out);
	return status;
}

int capture_prepare_census(const struct capture *capture, struct census *census)
{
	census->clock = capture->clock;
	census->link = fcntl(capture->programs.census_fd, F_DUPFD_CLOEXEC, 0);
	return census->link < 0 ? last_errno() : 0;
}

int capture_set_cgroup_target(struct capture *capture, struct cgroup_identity cgroup, bool target)
{
	return programs_set_cgroup_target(&capture->programs,
					  (struct cgroup_key){cgroup.id, cgroup.hierarchy}, target);
}

bool capture_wants_sweep(const struct capture *capture)
{
	return capture->programs.shared->sweep_wanted;
}

int capture_prepare_sweep(struct capture *capture, struct sweep *sweep)
{
	capture->programs.shared->sweep_wanted = false;
	sweep->clock = capture->clock;
	sweep->stack_limit = capture->stack_limit;
	sweep->sweep_link = fcntl(capture->programs.sweep_fd, F_DUPFD_CLOEXEC, 0);
	sweep->recount_link = fcntl(capture->programs.recount_fd, F_DUPFD_CLOEXEC, 0);
	return sweep->sweep_link < 0 || sweep->recount_link < 0 ? last_errno() : 0;
}

void capture_restart_waits(struct capture *capture)
{
	capture->programs.shared->wait_epoch++;
	capture->programs.shared->sweep_wanted = true;
}

const struct capture_facts *capture_facts(const struct capture *capture)
{
	return &capture->facts;
}

void capture_count(const struct capture *capture, size_t event, struct bd_ledger *ledger)
{
	const struct programs *programs = &capture->programs;

	ledger->taken = ledger->dropped = programs->shared->no_lane[event];
	for (size_t lane = 0; lane < programs->lane_count; lane++) {
		ledger->taken += programs->lanes[lane].events[event].taken;
		ledger->dropped += programs->lanes[lane].events[event].dropped;
	}
}

uint64_t capture_written(const struct capture *capture, size_t event, size_t lane)
{
	return capture->programs.lanes[lane].events[event].written;
}
