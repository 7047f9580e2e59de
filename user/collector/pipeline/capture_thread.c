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
static uint64_t next_interval(const struct capture_thread *capture_thread, uint64_t elapsed,
			      size_t bytes)
{
	uint64_t by_last = MIN(elapsed, NS_PER_S) * BATCH_BYTES / MAX(bytes, 1);
	uint64_t by_rate =
		NS_PER_S * (BATCH_BYTES / USUAL_SAMPLE_BYTES) / MAX(capture_thread->full_rate, 1);
	uint64_t interval = MIN(by_last, by_rate);

	return MAX(BUSY_INTERVAL_NS, MIN(interval, DRAIN_INTERVAL_NS));
}

static int drain_all(struct capture_thread *capture_thread, struct record_list *records)
{
	/* Trace comes first, so that the mappings that it needs are not behind it. */
	int status = aux_capture_drain(capture_thread->aux, records);

	status = status
			 ?: capture_follow_cpus(capture_thread->capture,
						&capture_thread->mailbox->log, records);
	return status ?: capture_drain_all(capture_thread->capture, records);
}

/*
 * Mappings from perf wake nobody, and have no owner until the merge has passed them. Until then an
 * interpreter among them goes unnoticed, so the rings are drained often after an exec.
 */
static void note_execs(struct capture_thread *capture_thread, const struct record_list *records)
{
	const struct capture_facts *facts = capture_facts(capture_thread->capture);

	if (!facts->versions_by_time || !facts->interpreters)
		return;
	list_for_each(record, records) {
		if (record->kind == RECORD_EXEC)
			capture_thread->loading_until =
				MAX(capture_thread->loading_until, record->time + LOADING_NS);
	}
}

/* Returns the bytes that there were. */
static size_t drain(struct capture_thread *capture_thread, uint64_t watermark)
{
	struct record_list records = {0};
	int status = watermark ? drain_all(capture_thread, &records)
			       : capture_drain_metadata(capture_thread->capture, &records);

	if (status)
		mailbox_fail(capture_thread->mailbox, status, "read the rings");

	size_t bytes = records.bytes;

	note_execs(capture_thread, &records);
	if (watermark || bytes)
		inbox_send_records(capture_thread->inbox, &records, watermark);
	return bytes;
}

static void *run(void *argument)
{
	struct capture_thread *capture_thread = argument;
	uint64_t drained = now_ns(), watermark = 0, news = 0;
	uint64_t interval = next_interval(capture_thread, NS_PER_S, 0);
	bool filling = false;

	thread_set_urgency(URGENT);
	while (!capture_thread->stopping) {
		uint64_t wanted = MAX(capture_thread->wanted_watermark, news),
			 due = drained + interval;

		if (capture_thread->loading_until > drained)
			due = MIN(due, drained + BUSY_INTERVAL_NS);
		/* The clock moves the watermark, so a lone record waits for no other. */
		if (wanted > watermark)
			due = MIN(due,
				  MAX(MIN(wanted, drained) + SLACK_NS, drained + DRAIN_PAUSE_NS));
		filling |= capture_wait(capture_thread->capture, capture_thread->wake_fd, due);

		uint64_t now = now_ns(), elapsed = now - drained;
		size_t backlog = inbox_backlog(capture_thread->inbox);
		bool whole = (filling || now >= due) && backlog < capture_thread->backlog_max;

		if (whole || now >= due)
			drained = now;
		if (whole) {
			watermark = now - SLACK_NS;
			filling = false;
		}

		size_t bytes =
			whole || backlog / METADATA_BACKLOG_FACTOR < capture_thread->backlog_max
				? drain(capture_thread, whole ? watermark : 0)
				: 0;

		if (whole)
			interval = next_interval(capture_thread, elapsed, bytes);
		capture_thread->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		if (bytes && capture_thread->live) {
			news = now_ns();
			/* Every live record wakes this thread, so a flood is taken in batches. */
			usleep(DRAIN_PAUSE_NS / NS_PER_US);
		}
	}
	drain(capture_thread, UINT64_MAX);
	return NULL;
}

int capture_thread_start(struct capture_thread *capture_thread)
{
	capture_thread->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (capture_thread->wake_fd < 0)
		return last_errno();

	int status = thread_start(&capture_thread->thread, "bd-capture", run, capture_thread);

	capture_thread->running = !status;
	if (status)
		close_fd(&capture_thread->wake_fd);
	return status;
}

void capture_thread_hurry(struct capture_thread *capture_thread, uint64_t time)
{
	if (!capture_thread->running)
		return;
	capture_thread->wanted_watermark = time;
	eventfd_write(capture_thread->wake_fd, 1);
}

void capture_thread_stop(struct capture_thread *capture_thread)
{
	if (!capture_thread->running)
		return;
	capture_thread->stopping = true;
	eventfd_write(capture_thread->wake_fd, 1);
	pthread_join(capture_thread->thread, NULL);
	close_fd(&capture_thread->wake_fd);
	capture_thread->running = false;
}
