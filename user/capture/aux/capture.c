#include <fcntl.h>
#include <sys/stat.h>

#include "aux/split.h"
#include "base/file.h"
#include "base/thread.h"
#include "capture/aux/events.h"
#include "capture/aux/thread_table.h"
#include "capture/backend.h"
#include "capture/ring/clock.h"
#include "capture/ring/decode.h"

#define FORGET_NS (10 * NS_PER_S)
/* The inode of the initial pid namespace is the same on every kernel. */
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define CPU_MODEL_PATH "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1"

struct aux_capture {
	pthread_mutex_t lock;
	struct aux_events events;
	struct thread_table thread_table;
	struct tick_clock clock;
	int64_t clock_offset;
	bool in_initial_pids, running;
	VEC(struct sideband_record) sideband; /* read, and not yet applied */
	uint64_t arrivals, forgotten;
	struct ring_copy ring_copy;
	aux_copy span_copy;
	struct record_list ready;
	struct bd_aux_info ledger;
	int failure; /* the first, for the next drain to return */

	pthread_mutex_t published_lock; /* so that aux_capture_describe() never waits for a drain */
	struct aux_description published;
	struct bd_aux_info published_ledger;
};

static void check(struct aux_capture *capture, int status)
{
	capture->failure = capture->failure ?: MIN(status, 0);
}

static struct aux_description describe_event(const struct event_spec *spec)
{
	return (struct aux_description){
		.format = spec->aux_format,
		.pmu_type = spec->attr.type,
		.config = {spec->attr.config, spec->attr.config1, spec->attr.config2},
		.exclude_user = spec->attr.exclude_user,
		.exclude_kernel = spec->attr.exclude_kernel,
		.cpu_model = read_number_at(AT_FDCWD, CPU_MODEL_PATH, 0),
	};
}

static int set_up(struct aux_capture *capture, const struct aux_options *options,
		  struct capture *waker, struct bd_error *error)
{
	struct aux_events *events = &capture->events;
	struct stat pids;

	if (tick_clock_add(&capture->clock, tick_pair_now()))
		return fail_no_memory(error);

	int status = aux_events_open(events, options, error);

	if (status)
		return status;
	capture->published = describe_event(options->spec);
	capture->clock_offset = time_namespace_offset();
	capture->in_initial_pids =
		!stat("/proc/self/ns/pid", &pids) && pids.st_ino == INITIAL_PID_NAMESPACE;
	if (thread_table_init(&capture->thread_table, &events->first, !options->targets->machine,
			      &capture->ready))
		return fail_no_memory(error);
	vec_for_each(cpu, &events->cpus) {
		if (!status && cpu->ring.control)
			status = capture_watch(waker, cpu->ring.fd, WAKE_SAMPLES);
	}
	return status ? fail(error, status, "cannot watch the AUX areas: %s", errno_text(status))
		      : 0;
}

int aux_capture_create(const struct aux_options *options, struct capture *waker,
		       struct aux_capture **capture, struct bd_error *error)
{
	struct aux_capture *created = calloc(1, sizeof(*created));

	if (!created)
		return fail_no_memory(error);
	pthread_mutex_init(&created->lock, NULL);
	pthread_mutex_init(&created->published_lock, NULL);

	int status = set_up(created, options, waker, error);

	if (status)
		aux_capture_destroy(created);
	else
		*capture = created;
	return status;
}

void aux_capture_destroy(struct aux_capture *capture)
{
	if (!capture)
		return;
	aux_events_close(&capture->events);
	thread_table_deinit(&capture->thread_table);
	tick_clock_deinit(&capture->clock);
	vec_free(&capture->sideband);
	ring_copy_deinit(&capture->ring_copy);
	vec_free(&capture->span_copy);
	record_list_clear(&capture->ready);
	pthread_mutex_destroy(&capture->lock);
	pthread_mutex_destroy(&capture->published_lock);
	free(capture);
}

static void queue_sideband(struct aux_capture *capture, struct aux_cpu *cpu,
			   struct sideband_record side)
{
	side.cpu = cpu->number;
	side.arrival = capture->arrivals++;
	cpu->last_sideband = side.time;
	check(capture, vec_push(&capture->sideband, side));
}

static void read_sideband(struct aux_capture *capture, struct aux_cpu *cpu)
{
	struct ring_copy *copy = &capture->ring_copy;
	uint64_t tail = cpu->ring.control->data_tail;
	struct sideband_record side;

	check(capture, forward_ring_read(&cpu->ring, copy));

	/* The kernel's own sideband record of a loss comes only with its next record. */
	uint64_t lost_until = forward_ring_has_filled(&cpu->ring, tail) ? now_ns() : 0;

	for (size_t i = 0; i < copy->offsets.count; i++) {
		if (!sideband_decode(ring_copy_record(copy, i), &side))
			continue;
		side.time += capture->clock_offset;
		queue_sideband(capture, cpu, side);
	}
	side = (struct sideband_record){
		.time = cpu->last_sideband, .kind = SIDEBAND_OVERFLOW, .until = lost_until};
	if (lost_until)
		queue_sideband(capture, cpu, side);
}

static void note_truncation(struct aux_capture *capture, struct aux_cpu *cpu, uint64_t time)
{
	capture->ledger.truncations += !cpu->stopped_since;
	cpu->stopped_since = cpu->stopped_since ?: time;
}

static void apply_span(struct aux_capture *capture, struct aux_cpu *cpu,
		       const struct sideband_record *side)
{
	const struct aux_span span = {
		.offset = side->span.offset,
		.size = side->span.size,
		.from = MIN(cpu->span_start, side->time),
		.to = side->time,
		.flags = side->span.flags,
		.tid = side->tid,
	};

	capture->ledger.partials += !!(span.flags & BD_AUX_PARTIAL);
	capture->ledger.collisions += !!(span.flags & BD_AUX_COLLISION);
	if (span.flags & BD_AUX_TRUNCATED)
		note_truncation(capture, cpu, side->time);
	cpu->span_start = side->time;
	/*
	 * In overwrite mode drivers disagree on offsets and sizes, or omit them: both are ignored.
	 */
	if (capture->events.options.overwrite)
		cpu->flags |= span.flags & BD_AUX_COLLISION;
	else
		check(capture, vec_push(&cpu->area.announced, span));
}

static void apply_exec(struct aux_events *events, uint32_t pid)
{
	if (events->options.targets->machine)
		return;
	vec_for_each(cpu, &events->cpus) {
		vec_for_each(writer, &cpu->writers)
			writer->waits_for = writer->waits_for == pid ? 0 : writer->waits_for;
	}
}

static void apply_sideband(struct aux_capture *capture, const struct sideband_record *side)
{
	struct aux_cpu *cpu = &capture->events.cpus.items[side->cpu];
	struct run_intervals *intervals = &cpu->intervals;
	const struct run_interval *last = vec_last(&intervals->all);
	uint64_t since = last && last->tid == side->tid ? last->start : side->time;

	check(capture, thread_table_apply(&capture->thread_table, side, since));
	switch (side->kind) {
	case SIDEBAND_SPAN:
		apply_span(capture, cpu, side);
		break;
	case SIDEBAND_TRACE_START:
		cpu->span_start = side->time;
		check(capture, run_intervals_begin(intervals, side->time, side->tid));
		break;
	case SIDEBAND_SWITCH_IN:
		check(capture, run_intervals_begin(intervals, side->time, side->tid));
		break;
	case SIDEBAND_SWITCH_OUT:
		check(capture, run_intervals_end(intervals, side->time, side->tid));
		break;
	case SIDEBAND_EXIT:
		map_remove(&capture->events.no_swap, side->tid);
		/* A thread's own events end here, and so never see its last switch. */
		if (capture->events.options.targets->machine)
			break;
		cpu->span_start = side->time;
		check(capture, run_intervals_end(intervals, side->time, side->tid));
		break;
	case SIDEBAND_FORK:
		aux_events_prevent_swap(&capture->events, side->tid, side->parent.tid);
		break;
	case SIDEBAND_EXEC:
		apply_exec(&capture->events, side->pid);
		break;
	case SIDEBAND_LOST:
		capture->ledger.lost_records += side->lost;
		break;
	case SIDEBAND_OVERFLOW:
		cpu->may_be_stopped = true;
		aux_events_miss_threads(&capture->events);
		check(capture, run_intervals_lose(intervals, side->time, side->until));
		break;
	default:
		break;
	}
}

static int compare_sideband(const void *left, const void *right)
{
	const struct sideband_record *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->arrival, b->arrival);
}

/* Applies the sideband records up to `now`. All that they depend on is in some ring by then. */
static void catch_up(struct aux_capture *capture, uint64_t now)
{
	size_t done = 0;

	check(capture, tick_clock_add(&capture->clock, tick_pair_now()));
	vec_for_each(cpu, &capture->events.cpus) {
		if (cpu->ring.control)
			read_sideband(capture, cpu);
	}
	vec_sort(&capture->sideband, compare_sideband);
	for (; done < capture->sideband.count && capture->sideband.items[done].time <= now; done++)
		apply_sideband(capture, &capture->sideband.items[done]);
	capture->sideband.count -= done;
	if (done)
		memmove(capture->sideband.items, capture->sideband.items + done,
			capture->sideband.count * sizeof(struct sideband_record));
}

static void split(struct aux_capture *capture, struct aux_cpu *cpu, const struct aux_span *span)
{
	const struct splitter splitter = {
		.format = capture->events.options.spec->aux_format,
		.cpu = cpu->number,
		.intervals = &cpu->intervals,
		.clock = &capture->clock,
		.threads = &capture->thread_table.threads,
		.ends_at_switch = span->from >= capture->events.ends_at_switch_from,
		.in_initial_pids = capture->in_initial_pids,
	};

	check(capture, aux_split(&splitter, span, capture->span_copy.items, &capture->ready));
}

static void take_spans(struct aux_capture *capture, struct aux_cpu *cpu, uint64_t now, bool paused)
{
	struct aux_area *area = &cpu->area;
	struct aux_span span;
	int status;

	if (paused)
		aux_area_give_up(area);
	while ((status = aux_area_next(area, now, &span, &capture->span_copy)) > 0)
		split(capture, cpu, &span);
	check(capture, status);
	if (aux_area_release(area))
		note_truncation(capture, cpu, area->settled);
	aux_area_give_up(area);
}

static void take_snapshot(struct aux_capture *capture, struct aux_cpu *cpu, uint64_t now)
{
	struct aux_span span;
	int status = aux_area_snapshot(&cpu->area, now, &span, &capture->span_copy);

	check(capture, status);
	if (status)
		return;
	span.flags |= cpu->flags;
	cpu->flags = 0;
	split(capture, cpu, &span);
}

static void resume(struct aux_capture *capture, struct aux_cpu *cpu, bool paused)
{
	uint16_t event = capture->events.options.event;

	/* On CPU 0 some kernels stop only the hardware, and enabling the event would do nothing. */
	if (capture->running && (paused || cpu->stopped_since || cpu->may_be_stopped))
		check(capture,
		      (paused ? 0 : aux_cpu_enable(cpu, false)) ?: aux_cpu_enable(cpu, true));
	if (cpu->stopped_since) {
		check(capture, append_throttling(&capture->ready, RECORD_THROTTLE,
						 cpu->stopped_since, cpu->number, event));
		check(capture, append_throttling(&capture->ready, RECORD_UNTHROTTLE, now_ns(),
						 cpu->number, event));
	}
	cpu->stopped_since = 0;
	cpu->may_be_stopped = false;
}

static void forget(struct aux_capture *capture, uint64_t now)
{
	uint64_t horizon = now - MIN(now, capture->events.options.memory_ns);

	vec_for_each(cpu, &capture->events.cpus)
		run_intervals_forget(&cpu->intervals, MAX(horizon, cpu->area.settled));
	if (now - capture->forgotten < FORGET_NS)
		return;
	capture->forgotten = now;
	tick_clock_forget(&capture->clock, horizon);
	thread_table_forget(&capture->thread_table, horizon);
}

static void publish(struct aux_capture *capture)
{
	struct bd_aux_info ledger = capture->ledger;

	vec_for_each(cpu, &capture->events.cpus) {
		ledger.written += cpu->area.written;
		ledger.padding += cpu->area.padding;
		ledger.overwritten += cpu->area.overwritten;
	}
	AUTO_LOCK(&capture->published_lock);
	capture->published_ledger = ledger;
	capture->published.clock = tick_clock_line(&capture->clock);
}

/* With `pause`, this stops the hardware, to get the trace that its driver still holds back. */
static void collect(struct aux_capture *capture, bool pause)
{
	if (pause) {
		vec_for_each(cpu, &capture->events.cpus)
			check(capture, aux_cpu_enable(cpu, false));
	}

	uint64_t now = now_ns();

	catch_up(capture, now);
	vec_for_each(cpu, &capture->events.cpus) {
		if (!cpu->ring.control)
			continue;
		if (!capture->events.options.overwrite)
			take_spans(capture, cpu, now, pause);
		else if (pause)
			take_snapshot(capture, cpu, now);
		resume(capture, cpu, pause);
	}
	forget(capture, now);
	publish(capture);
}

int aux_capture_start(struct aux_capture *capture, struct bd_error *error)
{
	int status = 0;

	if (!capture)
		return 0;
	AUTO_LOCK(&capture->lock);
	capture->running = true;
	vec_for_each(cpu, &capture->events.cpus) {
		cpu->span_start = cpu->area.settled = now_ns();
		status = status ?: aux_cpu_enable(cpu, true);
	}
	return status ? fail(error, status, "cannot start tracing: %s", errno_text(status)) : 0;
}

static void interrupt(struct aux_capture *capture, bool for_good)
{
	if (!capture)
		return;
	AUTO_LOCK(&capture->lock);
	if (capture->running) {
		capture->running = !for_good;
		collect(capture, true);
	}
	if (for_good)
		aux_events_close(&capture->events);
}

void aux_capture_flush(struct aux_capture *capture)
{
	interrupt(capture, false);
}

void aux_capture_stop(struct aux_capture *capture)
{
	interrupt(capture, true);
}

int aux_capture_drain(struct aux_capture *capture, struct record_list *out)
{
	if (!capture)
		return 0;
	AUTO_LOCK(&capture->lock);
	if (capture->events.cpus.count)
		collect(capture, false);
	record_list_move(out, &capture->ready);
	return capture->failure;
}

void aux_capture_describe(struct aux_capture *capture, struct aux_description *description,
			  struct bd_aux_info *ledger)
{
	if (!capture)
		return;
	AUTO_LOCK(&capture->published_lock);

	struct bd_aux_info counted = capture->published_ledger;

	*description = capture->published;
	counted.attributed = ledger->attributed;
	counted.unattributed = ledger->unattributed;
	counted.unkept = ledger->unkept;
	counted.unread = ledger->unread;
	*ledger = counted;
}
