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
	side->kind = SIDEBAND_SPAN;
	side->span.offset = cursor_u64(body);
	side->span.size = cursor_u64(body);

	uint64_t flags = cursor_u64(body);

	side->span.flags = (flags & PERF_AUX_FLAG_TRUNCATED ? BD_AUX_TRUNCATED : 0) |
			   (flags & PERF_AUX_FLAG_PARTIAL ? BD_AUX_PARTIAL : 0) |
			   (flags & PERF_AUX_FLAG_COLLISION ? BD_AUX_COLLISION : 0);
}

static void decode_task(enum sideband_kind kind, struct cursor *body, struct sideband_record *side)
{
	side->kind = kind;
	side->pid = cursor_u32(body);
	side->parent.pid = cursor_u32(body);
	side->tid = cursor_u32(body);
	side->parent.tid = cursor_u32(body);
}

static void decode_name(enum sideband_kind kind, struct cursor *body, struct sideband_record *side)
{
	side->kind = kind;
	side->pid = cursor_u32(body);
	side->tid = cursor_u32(body);

	const char *name = cursor_string(body);

	memcpy(side->comm, name, strnlen(name, RECORD_COMM_SIZE - 1));
}

bool sideband_decode(const struct perf_event_header *header, struct sideband_record *side)
{
	struct cursor all = cursor_over(header + 1, header->size - sizeof(*header));
	struct notice_trailer trailer;

	memset(side, 0, sizeof(*side));
	if (header->size < sizeof(*header) + sizeof(trailer))
		return false;
	if (header->type == PERF_RECORD_SAMPLE)
		return decode_sample(all, side);

	struct cursor body = cursor_slice(&all, all.size - sizeof(trailer));

	cursor_read(&all, &trailer, sizeof(trailer));
	side->time = trailer.time;
	side->pid = trailer.pid;
	side->tid = trailer.tid;
	switch (header->type) {
	case PERF_RECORD_AUX:
		decode_span(&body, side);
		break;
	case PERF_RECORD_ITRACE_START:
		side->kind = SIDEBAND_TRACE_START;
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		side->kind = header->misc & PERF_RECORD_MISC_SWITCH_OUT ? SIDEBAND_SWITCH_OUT
									: SIDEBAND_SWITCH_IN;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		decode_task(header->type == PERF_RECORD_FORK ? SIDEBAND_FORK : SIDEBAND_EXIT, &body,
			    side);
		break;
	case PERF_RECORD_COMM:
		decode_name(header->misc & PERF_RECORD_MISC_COMM_EXEC ? SIDEBAND_EXEC
								      : SIDEBAND_RENAME,
			    &body, side);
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
