#include "collector/pipeline/capture_thread.h"

#include <sys/eventfd.h>

#define DRAIN_INTERVAL_NS (100 * NS_PER_MS)
/* A busy host is drained more often, so that a batch is unwound while it is still cached. */
#define BATCH_BYTES (4 * MIB)
#define USUAL_SAMPLE_BYTES (2 * KIB)
#define BUSY_INTERVAL_NS (8 * NS_PER_MS)
/* How long a program takes from its exec until it has mapped its libraries. */
#define LOADING_NS (30 * NS_PER_MS)
#define DRAIN_PAUSE_NS NS_PER_MS
/* How long a record may take from its timestamp to its ring, without being late. */
#define SLACK_NS (4 * NS_PER_MS)
/* Metadata is still read when samples no longer are, up to this many times the backlog. */
#define METADATA_BACKLOG_FACTOR 4

/* Also short enough for a host that is idle now, and wholly busy a moment later. */
static uint64_t next_interval(const struct drainer *drainer, uint64_t elapsed, size_t bytes)
{
	uint64_t by_last = MIN(elapsed, NS_PER_S) * BATCH_BYTES / MAX(bytes, 1);
	uint64_t by_rate =
		NS_PER_S * (BATCH_BYTES / USUAL_SAMPLE_BYTES) / MAX(drainer->full_rate, 1);
	uint64_t interval = MIN(by_last, by_rate);

	return MAX(BUSY_INTERVAL_NS, MIN(interval, DRAIN_INTERVAL_NS));
}

static int drain_all(struct drainer *drainer, struct record_list *records)
{
	/* Trace comes first, so that the mappings that it needs are not behind it. */
	int status = aux_capture_drain(drainer->aux, records);

	status = status ?: capture_follow_cpus(drainer->capture, &drainer->mailbox->log, records);
	return status ?: capture_drain_all(drainer->capture, records);
}

/*
 * Mappings from perf wake nobody, and have no owner until the merge has passed them. Until then an
 * interpreter among them goes unnoticed, so the rings are drained often after an exec.
 */
static void note_execs(struct drainer *drainer, const struct record_list *records)
{
	const struct capture_facts *facts = capture_facts(drainer->capture);

	if (!facts->versions_by_time || !facts->interpreters)
		return;
	list_for_each(record, records) {
		if (record->kind == RECORD_EXEC)
			drainer->loading_until =
				MAX(drainer->loading_until, record->time + LOADING_NS);
	}
}

/* Returns the bytes that there were. */
static size_t drain(struct drainer *drainer, uint64_t watermark)
{
	struct record_list records = {0};
	int status = watermark ? drain_all(drainer, &records)
			       : capture_drain_metadata(drainer->capture, &records);

	if (status)
		mailbox_fail(drainer->mailbox, status, "read the rings");

	size_t bytes = records.bytes;

	note_execs(drainer, &records);
	if (watermark || bytes)
		inbox_send_records(drainer->inbox, &records, watermark);
	return bytes;
}

static void *run(void *argument)
{
	struct drainer *drainer = argument;
	uint64_t drained = now_ns(), watermark = 0, news = 0;
	uint64_t interval = next_interval(drainer, NS_PER_S, 0);
	bool filling = false;

	thread_set_urgency(URGENT);
	while (!drainer->stopping) {
		uint64_t wanted = MAX(drainer->wanted_watermark, news), due = drained + interval;

		if (drainer->loading_until > drained)
			due = MIN(due, drained + BUSY_INTERVAL_NS);
		/* The clock moves the watermark, so a lone record waits for no other. */
		if (wanted > watermark)
			due = MIN(due,
				  MAX(MIN(wanted, drained) + SLACK_NS, drained + DRAIN_PAUSE_NS));
		filling |= capture_wait(drainer->capture, drainer->wake_fd, due);

		uint64_t now = now_ns(), elapsed = now - drained;
		size_t backlog = inbox_backlog(drainer->inbox);
		bool whole = (filling || now >= due) && backlog < drainer->backlog_max;

		if (whole || now >= due)
			drained = now;
		if (whole) {
			watermark = now - SLACK_NS;
			filling = false;
		}

		size_t bytes = whole || backlog / METADATA_BACKLOG_FACTOR < drainer->backlog_max
				       ? drain(drainer, whole ? watermark : 0)
				       : 0;

		if (whole)
			interval = next_interval(drainer, elapsed, bytes);
		drainer->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		if (bytes && drainer->live) {
			news = now_ns();
			/* Every live record wakes this thread, so a flood is taken in batches. */
			usleep(DRAIN_PAUSE_NS / NS_PER_US);
		}
	}
	drain(drainer, UINT64_MAX);
	return NULL;
}

int drainer_start(struct drainer *drainer)
{
	drainer->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (drainer->wake_fd < 0)
		return last_errno();

	int status = thread_start(&drainer->thread, "bd-capture", run, drainer);

	drainer->running = !status;
	if (status)
		close_fd(&drainer->wake_fd);
	return status;
}

void drainer_hurry(struct drainer *drainer, uint64_t time)
{
	if (!drainer->running)
		return;
	drainer->wanted_watermark = time;
	eventfd_write(drainer->wake_fd, 1);
}

void drainer_stop(struct drainer *drainer)
{
	if (!drainer->running)
		return;
	drainer->stopping = true;
	eventfd_write(drainer->wake_fd, 1);
	pthread_join(drainer->thread, NULL);
	close_fd(&drainer->wake_fd);
	drainer->running = false;
}
