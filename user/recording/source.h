/* Buffered input that is read in order, with look-ahead, and through gzip if it begins as gzip. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <zlib.h>

#include "base/vec.h"

#define GZIP_BOMB                                                                                  \
	"%s expands to more than a gzip file of this size may: if you trust it, decompress it "    \
	"first"

/* Zero it and set `fd`, which is not owned. */
struct source {
	int fd;
	/*
	 * The input ends at the first failure. -EBADMSG is a gzip stream that is cut or damaged,
	 * and -E2BIG one that is a bomb.
	 */
	int error;
	uint64_t offset;     /* of the next byte, after gzip */
	uint64_t file_bytes; /* read from `fd` so far */

	VEC(uint8_t) buffer, packed;
	size_t at;
	uint64_t inflated;
	bool started, ended, is_gzip, between_members;
	z_stream gzip;
};

/* How many bytes are ready: fewer than `wanted` only at the end. It may move them. */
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

void source_deinit(struct source *source);
