/*
 * Captures with perf events alone. Their records name only a thread, so this backend sorts them by
 * time itself, and completes each from the records before it.
 */
#include <sys/ioctl.h>

#include "base/thread.h"
#include "binary/identify.h"
#include "capture/backend.h"
#include "capture/perf/idle.h"
#include "capture/perf/modules.h"
#include "capture/perf/sources.h"
#include "capture/perf/threads.h"
#include "capture/perf/unseen.h"
#include "merge/merge.h"

/* At most this many metadata records are queued while the samples stay in their rings. */
#define WAITING_MAX 250000
#define FORGET_NS NS_PER_S
#define CHECK_NS (10 * NS_PER_S)

struct perf_capture {
	struct capture base;
	struct sources sources;
	struct record_clock clock;
	struct ring_copy copy;
	struct identifier identifier;
	struct idle_filter idle;
	struct module_watch modules;
	struct unseen_meter unseen;
	struct merge merge;
	uint64_t seeded; /* what happened before is known from /proc */
	uint64_t forgotten, checked;
	_Atomic bool stopped;

	pthread_mutex_t lock; /* for these two, which a process scan reads */
	struct threads threads;
	uint64_t reached;
};

static int check_request(const struct capture_options *options, struct bd_error *error)
{
	const struct capture_targets *targets = options->targets;

	for (size_t i = 0; i < options->event_count; i++) {
		if (options->events[i].source == SOURCE_USDT ||
		    event_is_memory(&options->events[i]))
			return fail_for_want_of_bpf(options, options->events[i].name,
						    "use a uprobe: event", error);
		if (event_has_waits(&options->events[i]))
			return fail_for_want_of_bpf(options, options->events[i].name,
						    "sample cpu-clock", error);
	}
	if (targets->changing)
		return fail_for_want_of_bpf(options, "changing the targets", "fix them beforehand",
					    error);
	if (targets->machine)
		return 0;
	if (targets->by_name)
		return fail_for_want_of_bpf(options, "following a container or a pod",
					    "give its cgroup", error);
	if (targets->processes.count && targets->cgroups.count)
		return fail_for_want_of_bpf(options, "profiling processes and cgroups at once",
					    "choose one kind", error);
	return 0;
}

static int seed(struct perf_capture *capture, const struct capture_targets *targets,
		const struct cgroup_directories *cgroups)
{
	AUTO_VEC thread_list found = {0};
	uint32_t tracepoints = 0;

	capture->seeded = capture->reached = capture->checked = now_ns();
	for (size_t event = 0; event < capture->sources.event_count; event++) {
		if (capture->sources.events[event].source == SOURCE_TRACEPOINT)
			tracepoints |= 1U << event;
	}
	threads_init(&capture->threads, targets->machine || targets->cgroups.count, tracepoints);

	int status = discover_threads(targets, cgroups, &found);

	vec_for_each(thread, &found) {
		uint32_t origin =
			map_get(&capture->sources.attached, thread->tid) ? thread->tid : 0;

		status = status ?: threads_seed(&capture->threads, thread, origin);
	}
	return status;
}

static int watch_rings(struct perf_capture *capture)
{
	const struct sources *sources = &capture->sources;
	int status = 0;

	/* Metadata is released only with the older samples, so every ring triggers a full drain. */
	for (size_t i = 0; !status && i < sources->cpu_count * (sources->event_count + 1); i++) {
		if (channel_is_open(&sources->channels[i]))
			status = capture_watch(&capture->base, sources->channels[i].ring.fd,
					       WAKE_SAMPLES);
	}
	return status;
}

static void tell_limits(const struct sources *sources, const struct capture_options *options)
{
	const char *kernel = sources->user_only && sources->event_count
				     ? ", and without time in the kernel, which "
				       "kernel.perf_event_paranoid forbids"
				     : "";

	if (options->bpf_failure)
		log_notice(options->log, "using the perf backend, without BPF%s (%s)", kernel,
			   options->bpf_failure);
	else if (*kernel)
		log_notice(options->log, "time in the kernel is left out: run as root, with sudo, "
					 "or set kernel.perf_event_paranoid to 1");
	if (sources->shrunk)
		log_notice(options->log,
			   "locked memory is short, so sample rings have %zuK and stacks at most "
			   "%zuK: raise `ulimit -l`",
			   sources->sample_bytes / 1024, sources->stack_bytes / 1024);
	else if (options->given.stack_limit && sources->stack_bytes < options->stack_limit)
		log_notice(options->log, "the perf backend lowers the stack limit to %zuK",
			   sources->stack_bytes / 1024);
	if (sources->forbidden)
		log_warning(options->log,
			    "not permitted to profile %zu threads among the descendants: run as "
			    "root, or with sudo",
			    sources->forbidden);
}

static int set_up(struct capture *base, const struct capture_options *options,
		  struct bd_error *error)
{
	CLEANUP(cgroup_directories_deinit) struct cgroup_directories cgroups = {0};
	struct perf_capture *capture = (struct perf_capture *)base;
	const struct capture_targets *targets = options->targets;
	struct sources *sources = &capture->sources;

	pthread_mutex_init(&capture->lock, NULL);
	capture->clock = (struct record_clock){time_namespace_offset(), .versions_by_time = true};

	int status = check_request(options, error);

	if (!status && targets->cgroups.count && !targets->machine)
		status = cgroup_directories_find(&cgroups, targets, error);
	status = status ?: sources_open_rings(sources, options, error);
	if (!status && sources_need_whole_cpus(sources, targets) &&
	    hotplug_init(&base->hotplug, sources->cpu_count, sources->event_count))
		return fail_no_memory(error);
	status = status ?: sources_attach(sources, targets, &cgroups, error);
	if (status)
		return status;
	status = seed(capture, targets, &cgroups) ?: watch_rings(capture);
	if (status)
		return fail(error, status, "cannot follow the targets: %s", errno_text(status));
	base->facts = (struct capture_facts){
		.cpu_count = sources->cpu_count,
		.lane_count = sources->cpu_count,
		.ring_bytes = sources->ring_bytes,
		.versions_by_time = true,
		.user_only = sources->user_only,
		.per_thread = sources->per_thread,
		.misses_threads = sources->forbidden,
		.misses_generated_code = !sources->with_symbols,
		.misses_modules = sources->user_only || !module_watch_open(&capture->modules),
		.overwritten_is_estimate = true,
		.backend = "perf",
		.mapping_source = "perf/mmap2",
	};
	tell_limits(sources, options);
	if (!idle_filter_init(&capture->idle,
			      targets->machine ? options->given.cpu_idle : BD_IDLE_NONE))
		log_notice(options->log, "the kernel hides its symbols, so interrupts on idle CPUs "
					 "are left out: use --cpu-idle all");
	return 0;
}

static void detach(struct capture *base)
{
	struct perf_capture *capture = (struct perf_capture *)base;

	sources_close(&capture->sources);
	module_watch_close(&capture->modules);
	ring_copy_deinit(&capture->copy);
}

static void tear_down(struct capture *base)
{
	struct perf_capture *capture = (struct perf_capture *)base;

	detach(base);
	sources_deinit(&capture->sources);
	identifier_deinit(&capture->identifier);
	merge_deinit(&capture->merge);
	threads_deinit(&capture->threads);
	pthread_mutex_destroy(&capture->lock);
}

static int start_sampling(struct capture *base, struct bd_error *error)
{
	struct perf_capture *capture = (struct perf_capture *)base;

	vec_for_each(fd, &capture->sources.waiting) {
		if (ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0))
			return fail(error, last_errno(), "cannot start sampling: %s",
				    errno_text(-errno));
	}
	return 0;
}

static void stop_sampling(struct capture *base)
{
	struct perf_capture *capture = (struct perf_capture *)base;
	const struct sources *sources = &capture->sources;

	for (size_t cpu = 0; cpu < sources->cpu_count; cpu++) {
		for (size_t event = 0; event < sources->event_count; event++)
			channel_disable(sources_channel(sources, cpu, event));
	}
	unseen_meter_stop(&capture->unseen);
	capture->stopped = true;
}

/* Frees a raw record for want of memory. A sample's `sequence` is the gap before it. */
static void give_up(struct perf_capture *capture, struct record *record)
{
	if (record->kind == RECORD_SAMPLE) {
		struct channel *channel =
			sources_channel(&capture->sources, record->cpu, record->sample.event);

		channel->given_up++;
		channel->gap += record->sample.sequence;
	}
	free(record);
}

static int queue(struct perf_capture *capture, struct record_list *records)
{
	int status = 0;

	for (struct record *record; (record = record_list_pop(records));) {
		if (record->kind == RECORD_MAPPING)
			identify_mapping(&capture->identifier, record);
		if (merge_add(&capture->merge, record)) {
			give_up(capture, record);
			status = -ENOMEM;
		}
	}
	return status;
}

static int read_metadata(struct perf_capture *capture)
{
	CLEANUP(record_list_clear) struct record_list records = {0};
	int status = 0;

	for (size_t cpu = 0; !status && cpu < capture->sources.cpu_count; cpu++)
		status = channel_read_metadata(sources_metadata(&capture->sources, cpu),
					       &capture->clock, &capture->copy, &records);
	return status ?: queue(capture, &records);
}

/* The check takes tens of microseconds and drains can be frequent, so only kernel stacks get it. */
static int check_modules(struct perf_capture *capture, const struct record_list *records,
			 struct record_list *out)
{
	queue_for_each(record, records) {
		if (record->kind == RECORD_SAMPLE && record->sample.kernel_depth)
			return module_watch_check(&capture->modules, capture->reached, out);
	}
	return 0;
}

static int read_samples(struct perf_capture *capture, bool last, struct record_list *out)
{
	CLEANUP(record_list_clear) struct record_list records = {0};
	const struct sources *sources = &capture->sources;
	int status = 0;

	for (size_t cpu = 0; cpu < sources->cpu_count; cpu++) {
		for (size_t event = 0; !status && event < sources->event_count; event++) {
			struct channel *channel = sources_channel(sources, cpu, event);

			status = channel_read_samples(channel, &capture->clock, &capture->copy,
						      &records);
			if (last)
				channel_count_refused(channel);
		}
	}
	status = status ?: check_modules(capture, &records, out);
	return queue(capture, &records) ?: status;
}

static bool is_due(struct channel *channel, const struct event_spec *spec, uint64_t time)
{
	if (!spec->hits_are_timed || !spec->frequency)
		return thinning_keeps(&channel->thinning, spec->hits_are_timed ? spec->period : 1,
				      channel->discard_share, time);
	if (time < channel->next_due)
		return false;
	channel->next_due = time + thinning_pause(NS_PER_S / spec->frequency, time);
	return true;
}

/* Returns 1 if the record is to be passed on. */
static int complete(struct perf_capture *capture, struct record *record, struct record_list *out)
{
	uint32_t origin = (uintptr_t)map_get(&capture->sources.origins, record->space);

	if (record->kind != RECORD_SAMPLE)
		return record->time >= capture->seeded || record->kind == RECORD_METADATA_LOST
			       ? threads_apply(&capture->threads, record, origin, out)
			       : 0;

	struct sample_record *sample = &record->sample;
	struct channel *channel = sources_channel(&capture->sources, record->cpu, sample->event);
	int kept = record->pid || idle_filter_keeps(&capture->idle, sample)
			   ? threads_apply(&capture->threads, record, origin, out)
			   : 0;

	if (kept > 0)
		kept = is_due(channel, &capture->sources.events[sample->event], record->time);
	channel->given_up += kept < 0;
	/* The ledger finds what was overwritten as a gap in the numbers. */
	sample->sequence += channel->numbered;
	channel->numbered = sample->sequence + (kept > 0);
	return kept;
}

static int release(struct perf_capture *capture, uint64_t watermark, struct record_list *out)
{
	struct record *record;
	int status = 0;
	bool late;

	while (status >= 0 && (record = merge_release(&capture->merge, watermark, &late))) {
		status = complete(capture, record, out);
		if (status > 0)
			record_list_push(out, record);
		else
			free(record);
	}
	return MIN(status, 0);
}

static void tidy(struct perf_capture *capture, uint64_t now)
{
	if (now - capture->checked >= CHECK_NS) {
		capture->checked = now;
		threads_check(&capture->threads);
	}
	if (now - capture->forgotten >= FORGET_NS) {
		capture->forgotten = now;
		threads_forget(&capture->threads, now);
	}
}

static int drain_metadata(struct capture *base, struct record_list *out)
{
	struct perf_capture *capture = (struct perf_capture *)base;

	(void)out;
	return capture->merge.heap.count < WAITING_MAX ? read_metadata(capture) : 0;
}

/* Releases the records from before `now`. All that they depend on was in some ring by then. */
static int drain_all(struct capture *base, struct record_list *out)
{
	struct perf_capture *capture = (struct perf_capture *)base;
	bool last = capture->stopped;
	uint64_t now = now_ns();
	int status = read_samples(capture, last, out) ?: read_metadata(capture);

	pthread_mutex_lock(&capture->lock);
	status = status ?: release(capture, last ? UINT64_MAX : now, out);
	capture->reached = now;
	tidy(capture, now);
	pthread_mutex_unlock(&capture->lock);
	return status
		       ?: unseen_meter_read(&capture->unseen, &capture->sources, &capture->threads,
					    last, out);
}

static int leave_cpu(struct capture *base, size_t cpu, struct record_list *out)
{
	struct perf_capture *capture = (struct perf_capture *)base;
	/* This read asks the writers for their loss counts, so it comes before they close. */
	int status = read_metadata(capture);

	(void)out;
	sources_leave_cpu(&capture->sources, cpu);
	return status;
}

static int join_cpu(struct capture *base, size_t cpu, struct bd_error *error)
{
	return sources_join_cpu(&((struct perf_capture *)base)->sources, cpu, error);
}

static int missed_cpu(struct capture *base, uint64_t since, struct record_list *out)
{
	CLEANUP(record_list_clear) struct record_list gap = {0};
	struct perf_capture *capture = (struct perf_capture *)base;

	(void)out;
	if (capture->sources.per_thread)
		return 0;
	return hotplug_report_gap(since, &gap) ?: queue(capture, &gap);
}

static int prepare_process_scan(const struct capture *base, struct process_scan *scan)
{
	struct perf_capture *capture = (struct perf_capture *)base;

	scan->add_to_listing = capture->sources.with_cgroups ? discover_cgroups : NULL;
	AUTO_LOCK(&capture->lock);
	scan->start = capture->reached;
	return threads_list(&capture->threads, scan->start, &scan->listing);
}

static uint64_t written(const struct capture *base, size_t event, size_t lane)
{
	const struct perf_capture *capture = (const struct perf_capture *)base;
	const struct channel *channel = sources_channel(&capture->sources, lane, event);

	return channel->numbered + channel->gap;
}

static void count(const struct capture *base, size_t event, struct bd_ledger *ledger)
{
	const struct sources *sources = &((const struct perf_capture *)base)->sources;

	ledger->taken = ledger->dropped = 0;
	for (size_t cpu = 0; cpu < sources->cpu_count; cpu++) {
		const struct channel *channel = sources_channel(sources, cpu, event);
		uint64_t refused = channel->refused + channel->given_up;

		ledger->taken += written(base, event, cpu) + refused;
		ledger->dropped += refused;
	}
}

const struct capture_backend perf_backend = {
	.size = sizeof(struct perf_capture),
	.set_up = set_up,
	.tear_down = tear_down,
	.start_sampling = start_sampling,
	.stop_sampling = stop_sampling,
	.detach = detach,
	.drain_metadata = drain_metadata,
	.drain_all = drain_all,
	.leave_cpu = leave_cpu,
	.join_cpu = join_cpu,
	.missed_cpu = missed_cpu,
	.prepare_process_scan = prepare_process_scan,
	.count = count,
	.written = written,
};
