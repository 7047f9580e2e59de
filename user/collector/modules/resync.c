#include "collector/modules/resync.h"

#define PERIOD_NS (60 * NS_PER_S)
/* A process scan takes at most about a twentieth of one CPU. */
#define PAUSE_FACTOR 20
#define PAUSE_MAX_NS (2 * NS_PER_S)
#define RETRY_NS NS_PER_S

struct scan_job {
	struct pipeline_job base;
	struct process_scan scan;
	int status;
};

static bool is_stuck(const struct resync *resync)
{
	return resync->running_since &&
	       resync->running_since + JOB_TIMEOUT_NS <= resync->context->now;
}

int resync_await(struct resync *resync, const struct record *sample, uint64_t waiting_since,
		 struct waiter *waiter)
{
	struct space *space = spaces_find(resync->spaces, sample->space);
	uint64_t now = resync->context->now;

	/*
	 * BPF had no room for the address space, or missed its start. A scan makes it known from
	 * then on.
	 */
	if (!space) {
		resync->wanted |= resync->last_start + RETRY_NS < now;
		return 0;
	}
	if (space->ended || resync->closed || now < space->no_resync_before ||
	    space->resync.pending)
		return 0;
	if (waiting_since && resync->last_start >= waiting_since) {
		/* It may just have been read at a later version, which serves later samples. */
		if (!space->complete)
			space->no_resync_before = now + RETRY_NS / 10;
		return 0;
	}
	space->suspect = true;
	resync->wanted = true;
	return is_stuck(resync) ? 0 : wait_in(&resync->waiters, waiter);
}

void resync_report_unmapped(struct resync *resync, const struct record *sample)
{
	struct space *space = spaces_find(resync->spaces, sample->space);

	if (!space || space->ended || resync->context->now < space->no_suspect_before)
		return;
	space->no_suspect_before = resync->context->now + PERIOD_NS / 10;
	space->suspect = true;
	resync->wanted = true;
}

static bool is_ready(const void *self)
{
	const struct resync *resync = self;

	return (!resync->wanted && !resync->running_since) || is_stuck(resync);
}

static void run_scan(struct job *job)
{
	struct scan_job *scanning = (struct scan_job *)job;

	scanning->status = scanning->status ?: process_scan_run(&scanning->scan);
}

static int offer(struct resync *resync, const struct space_reading *reading, uint64_t time)
{
	struct space_resync offer = {.from = reading->from, .to = reading->to};

	queue_for_each(record, &reading->mappings) {
		struct mapping mapping;

		interpreters_note_mapping(resync->interpreters, record, reading->space);
		probing_note_mapping(resync->probing, record, reading->space);
		runtimes_note_mapping(resync->interpreters->runtimes, record, reading->space);
		if (mapping_of_record(resync->binaries, record, reading->to, &mapping) ||
		    mappings_insert(&offer.mappings, &mapping)) {
			mappings_release(offer.mappings);
			return -ENOMEM;
		}
	}
	return spaces_offer_resync(resync->spaces, reading->space, offer, time);
}

static void apply_scan(struct job *job, void *part)
{
	const struct scan_job *scanning = (struct scan_job *)job;
	const struct process_scan *scan = &scanning->scan;
	struct resync *resync = part;
	struct context *context = resync->context;

	resync->last_start = resync->running_since;
	resync->last_failed = scanning->status;
	resync->running_since = 0;
	resync->not_before = context->now + MIN(PAUSE_FACTOR * job->cpu_ns, PAUSE_MAX_NS);
	wake_all(context, &resync->waiters);
	if (scanning->status == -ENOMEM)
		context_check(context, -ENOMEM);
	if (scanning->status) {
		log_warning(context->log, "cannot list the running processes: %s",
			    errno_text(scanning->status));
		resync->not_before = context->now + PAUSE_MAX_NS;
		return;
	}
	queue_for_each(record, &scan->listing) {
		if (record->kind == RECORD_CGROUP)
			cgroups_note(resync->cgroups, record);
		else
			context_check(context, spaces_apply(resync->spaces, record, NULL));
	}
	vec_for_each(reading, &scan->readings)
		context_check(context, offer(resync, reading, scan->start));
	spaces_end_unseen(resync->spaces, scan->start, scan->end);
}

static void destroy_job(struct job *job)
{
	struct scan_job *scanning = (struct scan_job *)job;

	process_scan_deinit(&scanning->scan);
	pipeline_job_free(&scanning->base);
}

static void start_scan(struct resync *resync)
{
	static const struct job_type type = {run_scan, apply_scan, destroy_job};
	struct context *context = resync->context;
	struct scan_job *scanning = pipeline_job_create(context, sizeof(*scanning), &type, resync);

	if (!scanning)
		return;
	scanning->status = capture_prepare_process_scan(context->capture, &scanning->scan);
	map_for_each(entry, &resync->spaces->by_id) {
		const struct space *space = entry->value;

		if (!space->ended &&
		    ((space->complete && !space->suspect) || space->resync.pending))
			context_check(context, vec_push(&scanning->scan.trusted, space->id));
	}
	resync->wanted = false;
	resync->running_since = context->now;
	pool_submit(context->urgent_pool, &scanning->base.job);
}

static void poll_scans(void *self)
{
	struct resync *resync = self;
	uint64_t now = resync->context->now;

	if ((resync->wanted || resync->last_start + RETRY_NS < now) &&
	    cgroups_take_miss(resync->cgroups))
		resync->wanted = true;
	if (is_stuck(resync))
		wake_all(resync->context, &resync->waiters);
	if (resync->closed || resync->running_since)
		return;
	/* The start and the end of sampling do not wait for the pause between two scans. */
	if (resync->wanted ? !resync->context->sampling || now >= resync->not_before
			   : now - resync->last_start >= PERIOD_NS)
		start_scan(resync);
}

void resync_scan_now(struct resync *resync, uint64_t time)
{
	if (resync->last_start >= time || resync->running_since >= time)
		return;
	resync->wanted = true;
	resync->not_before = 0;
}

static void end_scans(void *self, uint64_t time __attribute__((unused)))
{
	struct resync *resync = self;

	resync->closed = true;
}

static void want_scan(void *self)
{
	struct resync *resync = self;

	resync->wanted = true;
}

static bool is_busy(const void *self)
{
	const struct resync *resync = self;

	return resync->wanted && !resync->closed;
}

PART resync_init(struct resync *resync, struct context *context, struct spaces *spaces,
		 struct binaries *binaries, struct interpreters *interpreters,
		 struct probing *probing, struct cgroups *cgroups)
{
	*resync = (struct resync){
		.context = context,
		.spaces = spaces,
		.binaries = binaries,
		.interpreters = interpreters,
		.probing = probing,
		.cgroups = cgroups,
		.wanted = true,
	};
	return (struct part){resync,
			     .is_ready = is_ready,
			     .target_added = want_scan,
			     .poll = poll_scans,
			     .is_busy = is_busy,
			     .remap = part_has_no_indexes,
			     .end = end_scans};
}
