#include "capture/aux/sideband.h"

#include "backdraft.h"
#include "base/cursor.h"
#include "capture/ring/decode.h"

/* The cgroup is its last field, with or without a count before it. */
static bool decode_sample(struct cursor body, struct note *note)
{
	cursor_u64(&body); /* the event's id */
	note->kind = NOTE_CGROUP;
	note->pid = cursor_u32(&body);
	note->tid = cursor_u32(&body);
	note->time = cursor_u64(&body);
	do
		note->cgroup = cursor_u64(&body);
	while (cursor_left(&body));
	return !body.failed;
}

static void decode_span(struct cursor *body, struct note *note)
{
	note->kind = NOTE_SPAN;
	note->span.offset = cursor_u64(body);
	note->span.size = cursor_u64(body);

	uint64_t flags = cursor_u64(body);

	note->span.flags = (flags & PERF_AUX_FLAG_TRUNCATED ? BD_AUX_TRUNCATED : 0) |
			   (flags & PERF_AUX_FLAG_PARTIAL ? BD_AUX_PARTIAL : 0) |
			   (flags & PERF_AUX_FLAG_COLLISION ? BD_AUX_COLLISION : 0);
}

static void decode_task(enum note_kind kind, struct cursor *body, struct note *note)
{
	note->kind = kind;
	note->pid = cursor_u32(body);
	note->parent.pid = cursor_u32(body);
	note->tid = cursor_u32(body);
	note->parent.tid = cursor_u32(body);
}

static void decode_name(enum note_kind kind, struct cursor *body, struct note *note)
{
	note->kind = kind;
	note->pid = cursor_u32(body);
	note->tid = cursor_u32(body);

	const char *name = cursor_string(body);

	memcpy(note->comm, name, strnlen(name, RECORD_COMM_SIZE - 1));
}

bool note_decode(const struct perf_event_header *header, struct note *note)
{
	struct cursor all = cursor_over(header + 1, header->size - sizeof(*header));
	struct notice_trailer trailer;

	memset(note, 0, sizeof(*note));
	if (header->size < sizeof(*header) + sizeof(trailer))
		return false;
	if (header->type == PERF_RECORD_SAMPLE)
		return decode_sample(all, note);

	struct cursor body = cursor_slice(&all, all.size - sizeof(trailer));

	cursor_read(&all, &trailer, sizeof(trailer));
	note->time = trailer.time;
	note->pid = trailer.pid;
	note->tid = trailer.tid;
	switch (header->type) {
	case PERF_RECORD_AUX:
		decode_span(&body, note);
		break;
	case PERF_RECORD_ITRACE_START:
		note->kind = NOTE_TRACE_START;
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		note->kind = header->misc & PERF_RECORD_MISC_SWITCH_OUT ? NOTE_SWITCH_OUT
									: NOTE_SWITCH_IN;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		decode_task(header->type == PERF_RECORD_FORK ? NOTE_FORK : NOTE_EXIT, &body, note);
		break;
	case PERF_RECORD_COMM:
		decode_name(header->misc & PERF_RECORD_MISC_COMM_EXEC ? NOTE_EXEC : NOTE_RENAME,
			    &body, note);
		break;
	case PERF_RECORD_LOST:
		cursor_u64(&body); /* the id of the next writer */
		note->kind = NOTE_LOST;
		note->lost = cursor_u64(&body);
		break;
	default:
		return false;
	}
	return !body.failed;
}
