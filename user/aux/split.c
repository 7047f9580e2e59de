#include "aux/split.h"

#include <stdio.h>

#include "aux/spe.h"
#include "base/util.h"
#include "profile/aux.h"

/* These tell of a span's end. */
#define ENDING_FLAGS (BD_AUX_TRUNCATED | BD_AUX_PARTIAL)

struct cutting {
	const struct splitter *splitter;
	const struct aux_span *span;
	const uint8_t *bytes;
	struct record_list *out;
	uint32_t sole; /* the thread of the whole span, or TID_UNKNOWN */
	struct aux_thread idle;
	uint64_t reached; /* the end of the last chunk */
	int status;

	/* The chunk that is being gathered. */
	size_t begin, end;
	const struct aux_thread *owner;
	struct tick_pair first, last; /* of its packets; zeros if none has a time */
};

static const struct aux_thread *thread_at(const struct cutting *cutting, uint32_t tid,
					  uint64_t time)
{
	if (!tid)
		return cutting->splitter->in_initial_pids ? &cutting->idle : NULL;
	return tid == TID_UNKNOWN ? NULL : aux_threads_at(cutting->splitter->threads, tid, time);
}

static void label(const struct cutting *cutting, struct record *record)
{
	const struct aux_thread *owner = cutting->owner;

	if (!owner) {
		record->aux.flags |= BD_AUX_UNATTRIBUTED;
		return;
	}

	const struct aux_thread *leader = thread_at(cutting, owner->pid, record->aux.end) ?: owner;

	record->pid = owner->pid;
	record->tid = owner->tid;
	record->aux.cgroup = owner->cgroup;
	memcpy(record->comm, owner->comm, RECORD_COMM_SIZE);
	memcpy(record->aux.process_name, leader->comm, RECORD_COMM_SIZE);
}

static void emit(struct cutting *cutting, size_t size)
{
	const struct aux_span *span = cutting->span;
	struct record *record = record_create(RECORD_AUX, span->to, size);
	bool timed = cutting->first.time;
	uint64_t start = timed ? cutting->first.time : cutting->reached;
	/* Untimed bytes before timed ones end where they began, to keep their place. */
	uint64_t end = timed ? cutting->last.time
		       : cutting->end < span->size && cutting->splitter->format == AUX_ARM_SPE
			       ? start
			       : span->to;

	if (!record) {
		cutting->status = -ENOMEM;
		return;
	}
	record->cpu = cutting->splitter->cpu;
	record->aux = (struct aux_record){
		.start = timed ? MIN(start, span->to) : span->from,
		.end = MIN(MAX(end, cutting->reached), span->to),
		.flags = span->flags & ~((cutting->begin ? BD_AUX_TORN : 0) |
					 (cutting->begin + size < span->size ? ENDING_FLAGS : 0)),
		.bytes = memcpy(record_extra(record), cutting->bytes + cutting->begin, size),
		.size = size,
	};
	record->aux.start = MIN(record->aux.start, record->aux.end);
	if (timed)
		record->aux.clock = tick_clock_line_through(cutting->splitter->clock,
							    cutting->first, cutting->last);
	label(cutting, record);
	record_list_push(cutting->out, record);
	cutting->reached = record->aux.end;
	cutting->begin += size;
}

static void flush(struct cutting *cutting)
{
	while (!cutting->status && cutting->begin < cutting->end)
		emit(cutting, MIN(cutting->end - cutting->begin, AUX_CHUNK_MAX));
	cutting->first = cutting->last = (struct tick_pair){0};
}

/* Gives the bytes up to `end` to `owner`. */
static void gather(struct cutting *cutting, size_t end, const struct aux_thread *owner,
		   struct tick_pair when)
{
	if (owner != cutting->owner || end - cutting->begin > AUX_CHUNK_MAX)
		flush(cutting);
	cutting->owner = owner;
	cutting->end = end;
	if (when.time && !cutting->first.time)
		cutting->first = when;
	if (when.time)
		cutting->last = when;
}

/* Zeros for a time outside the span: the packet's counter is then not the one that we read. */
static struct tick_pair time_of(const struct cutting *cutting, const struct spe_record *record)
{
	struct tick_pair when = {.ticks = record->ticks};

	if (record->has_ticks &&
	    tick_clock_convert(cutting->splitter->clock, when.ticks, &when.time, &when.error) &&
	    when.time > when.error && when.time + when.error >= cutting->span->from &&
	    when.time - when.error <= cutting->span->to)
		return when;
	return (struct tick_pair){0};
}

static uint32_t owner_of(const struct cutting *cutting, const struct spe_record *record,
			 struct tick_pair when)
{
	const struct splitter *splitter = cutting->splitter;
	uint32_t by_time = TID_UNKNOWN;

	if (cutting->sole != TID_UNKNOWN)
		return cutting->sole;
	if (when.time)
		by_time = run_intervals_covering(splitter->intervals, when.time - when.error,
						 when.time + when.error);
	if (!record->has_context || !splitter->in_initial_pids)
		return by_time;
	/* Two witnesses that differ prove nothing. */
	return by_time == TID_UNKNOWN || by_time == record->context ? record->context : TID_UNKNOWN;
}

static void cut_spe(struct cutting *cutting, const struct aux_thread *sole)
{
	const struct aux_span *span = cutting->span;
	struct cursor stream = cursor_over(cutting->bytes, span->size);
	struct spe_record record;

	if (span->flags & BD_AUX_TORN) {
		stream.at = spe_synchronize(stream.data, stream.size);
		gather(cutting, stream.at, sole, (struct tick_pair){0});
		flush(cutting);
	}
	while (!cutting->status && cursor_left(&stream)) {
		enum spe_result result = spe_next(&stream, &record);
		const struct aux_thread *owner = sole;
		struct tick_pair when = {0};

		if (result == SPE_RECORD) {
			when = time_of(cutting, &record);
			owner = thread_at(cutting, owner_of(cutting, &record, when),
					  when.time ?: span->to);
		} else if (result == SPE_NO_MORE && cutting->end > cutting->begin) {
			owner = cutting->owner;
		}
		gather(cutting, stream.at, owner, when);
	}
}

/*
 * The thread of a span's record is not always that of all its bytes. Between two threads that
 * inherited the same events, the kernel swaps their owners and leaves the hardware running.
 */
static uint32_t sole_thread(const struct splitter *splitter, const struct aux_span *span)
{
	uint32_t only = run_intervals_only(splitter->intervals, span->from, span->to);

	if (span->tid == TID_UNKNOWN)
		return only;
	return splitter->ends_at_switch || only == span->tid ? span->tid : TID_UNKNOWN;
}

int aux_split(const struct splitter *splitter, const struct aux_span *span, const uint8_t *bytes,
	      struct record_list *out)
{
	struct cutting cutting = {
		.splitter = splitter,
		.span = span,
		.bytes = bytes,
		.out = out,
		.sole = sole_thread(splitter, span),
		.reached = span->from,
	};
	const struct aux_thread *sole = cutting.owner = thread_at(&cutting, cutting.sole, span->to);

	snprintf(cutting.idle.comm, RECORD_COMM_SIZE, "swapper/%u", splitter->cpu);
	if (!span->size && span->flags)
		emit(&cutting, 0);
	else if (splitter->format == AUX_ARM_SPE)
		cut_spe(&cutting, sole);
	else
		gather(&cutting, span->size, sole, (struct tick_pair){0});
	flush(&cutting);
	return cutting.status;
}
