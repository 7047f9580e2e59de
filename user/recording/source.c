#include "recording/source.h"

#include "base/error.h"

#define CHUNK (64 * KIB)
/* Folded stacks shrink some tens of times. gzip itself can do a thousand. */
#define INFLATED_FREE (64 * MIB)
#define INFLATED_PER_BYTE 256

/* Returns 0 at the end, and on failure. */
static size_t read_file(struct source *source, uint8_t *out, size_t room)
{
	ssize_t got;

	do
		got = read(source->fd, out, room);
	while (got < 0 && errno == EINTR);
	if (got < 0) {
		source->error = last_errno();
		return 0;
	}
	source->file_bytes += got;
	return got;
}

static size_t read_gzip(struct source *source, uint8_t *out, size_t room)
{
	z_stream *gzip = &source->gzip;

	gzip->next_out = out;
	gzip->avail_out = room;
	while (gzip->avail_out == room && !source->error) {
		int status;

		if (!gzip->avail_in) {
			gzip->next_in = source->packed.items;
			gzip->avail_in = read_file(source, source->packed.items, CHUNK);
		}
		if (source->error || (!gzip->avail_in && source->between_members))
			break;
		status = inflate(gzip, Z_NO_FLUSH);
		source->between_members = status == Z_STREAM_END;
		if (source->between_members)
			inflateReset(gzip);
		else if (status != Z_OK)
			source->error = status == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
	}
	source->inflated += room - gzip->avail_out;
	if (source->inflated > INFLATED_FREE + INFLATED_PER_BYTE * source->file_bytes)
		source->error = -E2BIG;
	return room - gzip->avail_out;
}

static size_t read_bytes(struct source *source, uint8_t *out, size_t room)
{
	return (source->is_gzip ? read_gzip : read_file)(source, out, room);
}

static size_t read_decoded(struct source *source, uint8_t *out, size_t room)
{
	typeof(source->encoded) *encoded = &source->encoded;

	for (;;) {
		char *from = (char *)encoded->items, *to = (char *)out;
		size_t left = room, got;
		bool is_invalid =
			iconv(source->decoder, &from, &encoded->count, &to, &left) == (size_t)-1 &&
			errno == EILSEQ;

		memmove(encoded->items, from, encoded->count);
		if (left < room)
			return room - left;
		source->error = is_invalid ? -EILSEQ : source->error ?: vec_reserve(encoded, CHUNK);
		if (source->error)
			return 0;
		got = read_bytes(source, encoded->items + encoded->count, CHUNK);
		if (!got) {
			/* What is left over is the start of a character. */
			source->error = source->error ?: encoded->count ? -EILSEQ : 0;
			return 0;
		}
		encoded->count += got;
	}
}

static void fill_buffer(struct source *source, size_t wanted)
{
	while (source->buffer.count < wanted && !source->ended && !source->error) {
		size_t got;

		source->error = vec_reserve(&source->buffer, CHUNK);
		if (source->error)
			return;
		got = (source->is_decoded ? read_decoded : read_bytes)(
			source, source->buffer.items + source->buffer.count, CHUNK);
		source->buffer.count += got;
		source->ended = !got;
	}
}

static void detect_gzip(struct source *source)
{
	fill_buffer(source, 2);
	if (source->buffer.count < 2 || memcmp(source->buffer.items, "\x1f\x8b", 2) != 0)
		return;
	if (vec_reserve(&source->packed, CHUNK) ||
	    vec_append(&source->packed, source->buffer.items, source->buffer.count) ||
	    inflateInit2(&source->gzip, MAX_WBITS + 16) != Z_OK) {
		source->error = -ENOMEM;
		return;
	}
	source->is_gzip = true;
	source->gzip.next_in = source->packed.items;
	source->gzip.avail_in = source->packed.count;
	source->buffer.count = 0;
}

size_t source_fill(struct source *source, size_t wanted)
{
	if (!source->started) {
		source->started = true;
		detect_gzip(source);
	}
	if (source->buffer.count - source->at < wanted && !source->ended && !source->error) {
		source->buffer.count -= source->at;
		memmove(source->buffer.items, source_bytes(source), source->buffer.count);
		source->at = 0;
		fill_buffer(source, wanted);
	}
	return source->buffer.count - source->at;
}

int source_decode(struct source *source, const char *encoding)
{
	size_t ready = source->buffer.count - source->at;

	if (vec_reserve(&source->encoded, CHUNK) ||
	    vec_append(&source->encoded, source_bytes(source), ready))
		return -ENOMEM;
	source->decoder = iconv_open("UTF-8", encoding);
	if ((intptr_t)source->decoder == -1)
		return last_errno();
	source->is_decoded = true;
	source->buffer.count = source->at = 0;
	source->ended = false;
	return 0;
}

void source_deinit(struct source *source)
{
	if (source->is_decoded)
		iconv_close(source->decoder);
	vec_free(&source->encoded);
	if (source->is_gzip)
		inflateEnd(&source->gzip);
	vec_free(&source->buffer);
	vec_free(&source->packed);
}
