/* A jitdump file: a header, then timed records, of which loads and moves of code matter here. */
#include <errno.h>

#include "base/util.h"
#include "runtime/perf_map/stream.h"

#define MAGIC 0x4a695444
#define HEADER_BYTES 40
#define FLAG_PROCESSOR_CLOCK 1
#define RECORD_HEADER_BYTES 16
#define LOAD_BYTES (RECORD_HEADER_BYTES + 40)
/* As much of a record as is ever read. */
#define RECORD_READ_MAX (LOAD_BYTES + JIT_NAME_MAX + 1)

enum {
	CODE_LOAD,
	CODE_MOVE,
};

static void parse_header(struct jit_stream *stream, struct jit_piece *piece)
{
	struct cursor *in = &piece->bytes;
	uint32_t magic = cursor_u32(in), version = cursor_u32(in), size = cursor_u32(in);

	cursor_take(in, 20); /* the machine, padding, the pid and a time */
	stream->foreign_clock |= cursor_u64(in) & FLAG_PROCESSOR_CLOCK;
	if (in->failed)
		return;
	if (magic != MAGIC || !version || size < HEADER_BYTES)
		stream->damage = "it is no jitdump file";
	else if (size <= piece->file_size)
		stream->offset = size;
}

static int parse_record(uint32_t kind, struct cursor *in, struct jit_entry entry,
			struct jit_batch *batch)
{
	const char *name = "";

	cursor_take(in, 16); /* the pid, the tid, and the address once more */
	if (kind == CODE_MOVE)
		entry.moved_from = cursor_u64(in);
	entry.start = cursor_u64(in);
	entry.size = cursor_u64(in);
	cursor_u64(in); /* the code's number */
	if (in->failed)
		return 0;
	if (kind == CODE_LOAD)
		name = cursor_string(in);
	name = in->failed ? "" : name;
	return jit_batch_add(batch, entry, name, strlen(name));
}

int jitdump_parse(struct jit_stream *stream, struct jit_piece *piece, struct jit_batch *batch)
{
	struct cursor *in = &piece->bytes;
	uint64_t base = stream->offset, now = now_ns();

	if (!base)
		parse_header(stream, piece);
	while (stream->offset) {
		cursor_seek(in, stream->offset - base);

		uint32_t kind = cursor_u32(in), size = cursor_u32(in);
		uint64_t time = cursor_u64(in);

		if (in->failed)
			break;
		if (size < RECORD_HEADER_BYTES) {
			stream->damage = "it has a damaged record";
			break;
		}

		struct cursor body =
			cursor_slice(in, MIN(size, RECORD_READ_MAX) - RECORD_HEADER_BYTES);
		struct jit_entry entry = {.earliest = piece->earliest, .latest = piece->latest};

		if (in->failed || size > piece->file_size - stream->offset)
			break;
		stream->offset += size;
		if (kind != CODE_LOAD && kind != CODE_MOVE)
			continue;
		/* A time outside the process's life is of some other clock. */
		if (!stream->foreign_clock && time >= stream->born && time <= now) {
			entry.earliest = entry.latest = time;
			stream->settled = MAX(stream->settled, time);
		}
		if (parse_record(kind, &body, entry, batch))
			return -ENOMEM;
	}
	return 0;
}
