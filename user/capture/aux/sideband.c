#include "capture/aux/sideband.h"

#include "backdraft.h"
#include "base/cursor.h"
#include "capture/ring/decode.h"

/* The cgroup is its last field, with or without a count before it. */
static bool decode_sample(struct cursor body, struct sideband_record *side)
{
	cursor_u64(&body); /* the event's id */
	side->kind = SIDEBAND_CGROUP;
	side->pid = cursor_u32(&body);
	side->tid = cursor_u32(&body);
	side->time = cursor_u64(&body);
	do
		side->cgroup = cursor_u64(&body);
	while (cursor_left(&body));
	return !body.failed;
}

static void decode_span(struct cursor *body, struct sideband_record *side)
{
	side->span.offset = cursor_u64(body);
	side->span.size = cursor_u64(body);

	uint64_t flags = cursor_u64(body);

	side->span.flags = (flags & PERF_AUX_FLAG_TRUNCATED ? BD_AUX_TRUNCATED : 0) |
			   (flags & PERF_AUX_FLAG_PARTIAL ? BD_AUX_PARTIAL : 0) |
			   (flags & PERF_AUX_FLAG_COLLISION ? BD_AUX_COLLISION : 0);
}

bool sideband_decode(const struct perf_event_header *header, struct sideband_record *side)
{
	bool is_exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
	bool is_out = header->misc & PERF_RECORD_MISC_SWITCH_OUT;
	struct cursor body;
	const struct notice_trailer *trailer = notice_split(header, &body);

	memset(side, 0, sizeof(*side));
	if (!trailer)
		return false;
	if (header->type == PERF_RECORD_SAMPLE)
		return decode_sample(cursor_over(body.data, body.size + sizeof(*trailer)), side);
	side->time = trailer->time;
	side->pid = trailer->pid;
	side->tid = trailer->tid;
	switch (header->type) {
	case PERF_RECORD_AUX:
		side->kind = SIDEBAND_SPAN;
		decode_span(&body, side);
		break;
	case PERF_RECORD_ITRACE_START:
		side->kind = SIDEBAND_TRACE_START;
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		side->kind = is_out ? SIDEBAND_SWITCH_OUT : SIDEBAND_SWITCH_IN;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		side->kind = header->type == PERF_RECORD_FORK ? SIDEBAND_FORK : SIDEBAND_EXIT;
		side->pid = cursor_u32(&body);
		side->parent.pid = cursor_u32(&body);
		side->tid = cursor_u32(&body);
		side->parent.tid = cursor_u32(&body);
		break;
	case PERF_RECORD_COMM:
		side->kind = is_exec ? SIDEBAND_EXEC : SIDEBAND_RENAME;
		side->pid = cursor_u32(&body);
		side->tid = cursor_u32(&body);
		strncpy(side->comm, cursor_string(&body), RECORD_COMM_SIZE - 1);
		break;
	case PERF_RECORD_LOST:
		cursor_u64(&body); /* the id of the next writer */
		side->kind = SIDEBAND_LOST;
		side->lost = cursor_u64(&body);
		break;
	default:
		return false;
	}
	return !body.failed;
}
