/*
 * Buffered input that is read in order, with look-ahead: through gzip if it begins as gzip, and
 * through iconv once it is known to be text in another encoding.
 */
#pragma once

#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <zlib.h>

#include "base/vec.h"

#define GZIP_BOMB                                                                                  \
	"%s expands to more than a gzip file of this size may: if you trust it, decompress it "    \
	"first"

struct source {
	int fd; /* not owned */
	/*
	 * The input ends at the first failure. -EBADMSG is a gzip stream that is cut or damaged,
	 * and -E2BIG one that is a bomb. -EILSEQ is text that its encoding does not allow.
	 */
	int error;
	uint64_t offset;     /* of the next byte, after gzip */
	uint64_t file_bytes; /* read from `fd` so far */

	VEC(uint8_t) buffer, packed, encoded;
	size_t at;
	uint64_t inflated;
	bool started, ended, is_gzip, between_members;
	z_stream gzip;
	bool is_decoded;
	iconv_t decoder;
};

static inline struct source source_from_fd(int fd)
{
	return (struct source){.fd = fd};
}

/* Returns how many bytes are ready, which is fewer than `wanted` only at the end. They may move. */
size_t source_fill(struct source *source, size_t wanted);

static inline const uint8_t *source_bytes(const struct source *source)
{
	return source->buffer.items + source->at;
}

/* `size` bytes must be ready. They stay where they are until the next source_fill(). */
static inline void source_skip(struct source *source, size_t size)
{
	source->at += size;
	source->offset += size;
}

/* Converts the rest from `encoding` to UTF-8. Call it once at most. Returns 0 or -errno. */
int source_decode(struct source *source, const char *encoding);

void source_deinit(struct source *source);
