#include "collector/pipeline/capture_thread.h"

#include <sys/eventfd.h>

#define DRAIN_INTERVAL_NS (100 * NS_PER_MS)
/* At a low rate, waking up costs more than the samples do. So a window is drained less often. */
#define RESTING_INTERVAL_NS (500 * NS_PER_MS)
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

/*
 * The time until the next drain. It keeps a batch near BATCH_BYTES, both at the latest rate and if
 * a host that is idle now becomes wholly busy.
 */
static uint64_t next_interval(const struct capture_thread *self, uint64_t elapsed, size_t bytes)
{
	uint64_t by_last = MIN(elapsed, NS_PER_S) * BATCH_BYTES / MAX(bytes, 1);
	uint64_t by_rate = NS_PER_S * (BATCH_BYTES / USUAL_SAMPLE_BYTES) /
			   MAX(self->inputs->plan.full_rate, 1);
	uint64_t interval = MIN(by_last, by_rate);

	return MAX(BUSY_INTERVAL_NS, MIN(interval, RESTING_INTERVAL_NS));
}

/* Only BPF wakes the thread for what cannot wait, such as a new file or container. */
static bool can_rest(const struct pipeline_inputs *inputs)
{
	const struct capture_facts *facts = capture_facts(inputs->capture);

	return inputs->plan.options.window_ns && !inputs->plan.is_live && !inputs->aux &&
	       !facts->versions_by_time && !facts->memory && !facts->waits;
}

static int drain_all(struct pipeline_inputs *inputs, struct record_list *records)
{
	/* Trace comes first, so that the mappings that it needs are not behind it. */
	int status = aux_capture_drain(inputs->aux, records);

	status = status ?: capture_follow_cpus(inputs->capture, &inputs->mailbox.log, records);
	return status ?: capture_drain_all(inputs->capture, records);
}

/*
 * Mappings from perf wake nobody, and have no owner until the merge has passed them. Until then an
 * interpreter among them goes unnoticed, so the rings are drained often after an exec.
 */
static void note_execs(struct capture_thread *self, const struct record_list *records)
{
	const struct capture_facts *facts = capture_facts(self->inputs->capture);

	if (!facts->versions_by_time || !facts->interpreters)
		return;
	queue_for_each(record, records) {
		if (record->kind == RECORD_EXEC)
			self->loading_until = MAX(self->loading_until, record->time + LOADING_NS);
	}
}

/* With a watermark of 0 it drains only metadata. Returns the number of bytes drained. */
static size_t drain(struct capture_thread *self, uint64_t watermark)
{
	struct record_list records = {0};
	int status = watermark ? drain_all(self->inputs, &records)
			       : capture_drain_metadata(self->inputs->capture, &records);

	if (status)
		mailbox_fail(&self->inputs->mailbox, status, "read the rings");

	size_t bytes = records.bytes;

	note_execs(self, &records);
	if (watermark || bytes)
		inbox_send_records(self->inbox, &records, watermark);
	return bytes;
}

static void *run(void *argument)
{
	struct capture_thread *self = argument;
	uint64_t drained = now_ns(), watermark = 0, last_live = 0;
	uint64_t interval = next_interval(self, NS_PER_S, 0);
	/*
	 * With this many bytes in the inbox, samples stay in their rings, where loss is counted.
	 * The other two thirds are for the samples that wait in the walker.
	 */
	size_t backlog_max = self->inputs->plan.options.backlog_bytes / 3;
	bool filling = false, has_news = true;

	thread_set_priority(PRIORITY_HIGH);
	while (!self->stopping) {
		uint64_t wanted = MAX(self->wanted_watermark, last_live), due = drained + interval;

		if (has_news || !self->may_rest || !can_rest(self->inputs))
			due = MIN(due, drained + DRAIN_INTERVAL_NS);
		if (self->loading_until > drained)
			due = MIN(due, drained + BUSY_INTERVAL_NS);
		/* The clock moves the watermark, so a lone record need not wait for another. */
		if (wanted > watermark)
			due = MIN(due,
				  MAX(MIN(wanted, drained) + SLACK_NS, drained + DRAIN_PAUSE_NS));
		filling |= capture_wait(self->inputs->capture, self->wake_fd, due);

		uint64_t now = now_ns(), elapsed = now - drained;
		size_t backlog = inbox_backlog(self->inbox);
		bool with_samples = (filling || now >= due) && backlog < backlog_max;

		if (with_samples || now >= due)
			drained = now;
		if (with_samples) {
			watermark = now - SLACK_NS;
			filling = false;
		}

		size_t bytes = with_samples || backlog / METADATA_BACKLOG_FACTOR < backlog_max
				       ? drain(self, with_samples ? watermark : 0)
				       : 0;

		has_news = !with_samples && (has_news || bytes);
		if (with_samples)
			interval = next_interval(self, elapsed, bytes);
		self->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		if (bytes && self->inputs->plan.is_live) {
			last_live = now_ns();
			/* Every live record wakes this thread, so a flood is taken in batches. */
			usleep(DRAIN_PAUSE_NS / NS_PER_US);
		}
	}
	drain(self, UINT64_MAX);
	return NULL;
}

void capture_thread_init(struct capture_thread *self, struct pipeline_inputs *inputs)
{
	*self = (struct capture_thread){
		.inputs = inputs, .lock = PTHREAD_MUTEX_INITIALIZER, .wake_fd = -1};
	inputs->capture_thread = self;
}

int capture_thread_start(struct capture_thread *self, struct inbox *inbox)
{
	AUTO_LOCK(&self->lock);
	self->inbox = inbox;
	self->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (self->wake_fd < 0)
		return last_errno();

	int status = thread_start(&self->thread, "bd-capture", run, self);

	if (status)
		close_fd(&self->wake_fd);
	return status;
}

void capture_thread_flush(struct capture_thread *self, uint64_t time)
{
	AUTO_LOCK(&self->lock);
	self->wanted_watermark = MAX((uint64_t)self->wanted_watermark, time);
	if (self->wake_fd >= 0)
		eventfd_write(self->wake_fd, 1);
}

void capture_thread_let_rest(struct capture_thread *self, bool may_rest)
{
	if (atomic_exchange(&self->may_rest, may_rest) && !may_rest)
		capture_thread_flush(self, 0);
}

void capture_thread_stop(struct capture_thread *self)
{
	if (self->wake_fd < 0)
		return;
	self->stopping = true;
	eventfd_write(self->wake_fd, 1);
	pthread_join(self->thread, NULL);
	AUTO_LOCK(&self->lock);
	close_fd(&self->wake_fd);
}
