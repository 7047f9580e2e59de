#include "aux/split.h"

#include <stdio.h>

#include "aux/spe.h"
#include "base/util.h"
#include "profile/aux.h"

/* These flags describe the end of a span, so only its last chunk gets them. */
#define ENDING_FLAGS (BD_AUX_TRUNCATED | BD_AUX_PARTIAL)

struct split_state {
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

static const struct aux_thread *thread_at(const struct split_state *state, uint32_t tid,
					  uint64_t time)
{
	if (!tid)
		return state->splitter->in_initial_pids ? &state->idle : NULL;
	return tid == TID_UNKNOWN ? NULL : aux_threads_at(state->splitter->threads, tid, time);
}

static void set_thread(const struct split_state *state, struct record *record)
{
	const struct aux_thread *owner = state->owner;

	if (!owner) {
		record->aux.flags |= BD_AUX_UNATTRIBUTED;
		return;
	}

	const struct aux_thread *leader = thread_at(state, owner->pid, record->aux.end) ?: owner;

	record->pid = owner->pid;
	record->tid = owner->tid;
	record->aux.cgroup = owner->cgroup;
	memcpy(record->comm, owner->comm, RECORD_COMM_SIZE);
	memcpy(record->aux.process_name, leader->comm, RECORD_COMM_SIZE);
}

static void emit(struct split_state *state, size_t size)
{
	const struct aux_span *span = state->span;
	struct record *record = record_create(RECORD_AUX, span->to, size);
	bool timed = state->first.time;
	uint64_t start = timed ? state->first.time : state->reached;
	/* Untimed bytes that precede timed ones get no duration, so that chunks stay in order. */
	uint64_t end = timed ? state->last.time
		       : state->end < span->size && state->splitter->format == AUX_ARM_SPE
			       ? start
			       : span->to;

	if (!record) {
		state->status = -ENOMEM;
		return;
	}
	record->cpu = state->splitter->cpu;
	record->aux = (struct aux_record){
		.start = timed ? MIN(start, span->to) : span->from,
		.end = MIN(MAX(end, state->reached), span->to),
		.flags = span->flags & ~((state->begin ? BD_AUX_TORN : 0) |
					 (state->begin + size < span->size ? ENDING_FLAGS : 0)),
		.bytes = memcpy(record_extra(record), state->bytes + state->begin, size),
		.size = size,
	};
	record->aux.start = MIN(record->aux.start, record->aux.end);
	if (timed)
		record->aux.clock =
			tick_clock_line_through(state->splitter->clock, state->first, state->last);
	set_thread(state, record);
	record_list_push(state->out, record);
	state->reached = record->aux.end;
	state->begin += size;
}

static void flush(struct split_state *state)
{
	while (!state->status && state->begin < state->end)
		emit(state, MIN(state->end - state->begin, AUX_CHUNK_MAX));
	state->first = state->last = (struct tick_pair){0};
}

/* Gives the bytes up to `end` to `owner`. */
static void gather(struct split_state *state, size_t end, const struct aux_thread *owner,
		   struct tick_pair when)
{
	if (owner != state->owner || end - state->begin > AUX_CHUNK_MAX)
		flush(state);
	state->owner = owner;
	state->end = end;
	if (when.time && !state->first.time)
		state->first = when;
	if (when.time)
		state->last = when;
}

/* Returns zeros for a time outside the span, since the packet then uses some other counter. */
static struct tick_pair time_of(const struct split_state *state, const struct spe_record *record)
{
	struct tick_pair when = {.ticks = record->ticks};

	if (record->has_ticks &&
	    tick_clock_convert(state->splitter->clock, when.ticks, &when.time, &when.error) &&
	    when.time > when.error && when.time + when.error >= state->span->from &&
	    when.time - when.error <= state->span->to)
		return when;
	return (struct tick_pair){0};
}

static uint32_t owner_of(const struct split_state *state, const struct spe_record *record,
			 struct tick_pair when)
{
	const struct splitter *splitter = state->splitter;
	uint32_t by_time = TID_UNKNOWN;

	if (state->sole != TID_UNKNOWN)
		return state->sole;
	if (when.time)
		by_time = run_intervals_covering(splitter->intervals, when.time - when.error,
						 when.time + when.error);
	if (!record->has_context || !splitter->in_initial_pids)
		return by_time;
	/* If the context packet and the context switches disagree, the thread is unknown. */
	return by_time == TID_UNKNOWN || by_time == record->context ? record->context : TID_UNKNOWN;
}

static void cut_spe(struct split_state *state, const struct aux_thread *sole)
{
	const struct aux_span *span = state->span;
	struct cursor stream = cursor_over(state->bytes, span->size);
	struct spe_record record;

	if (span->flags & BD_AUX_TORN) {
		stream.at = spe_synchronize(stream.data, stream.size);
		gather(state, stream.at, sole, (struct tick_pair){0});
		flush(state);
	}
	while (!state->status && cursor_left(&stream)) {
		enum spe_result result = spe_next(&stream, &record);
		const struct aux_thread *owner = sole;
		struct tick_pair when = {0};

		if (result == SPE_RECORD) {
			when = time_of(state, &record);
			owner = thread_at(state, owner_of(state, &record, when),
					  when.time ?: span->to);
		} else if (result == SPE_NO_MORE && state->end > state->begin) {
			owner = state->owner;
		}
		gather(state, stream.at, owner, when);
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
	struct split_state state = {
		.splitter = splitter,
		.span = span,
		.bytes = bytes,
		.out = out,
		.sole = sole_thread(splitter, span),
		.reached = span->from,
	};
	const struct aux_thread *sole = state.owner = thread_at(&state, state.sole, span->to);

	snprintf(state.idle.comm, RECORD_COMM_SIZE, "swapper/%u", splitter->cpu);
	if (!span->size && span->flags)
		emit(&state, 0);
	else if (splitter->format == AUX_ARM_SPE)
		cut_spe(&state, sole);
	else
		gather(&state, span->size, sole, (struct tick_pair){0});
	flush(&state);
	return state.status;
}
