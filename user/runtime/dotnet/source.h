/* Where an assembly's bytes are read from: its file, or the memory of a process. */
#pragma once

#include "base/file.h"
#include "runtime/reader.h"

struct byte_source {
	struct runtime_reader *reader; /* NULL for a file */
	int fd;
};

static inline bool source_read(const struct byte_source *source, uint64_t at, void *to, size_t size)
{
	return source->reader ? runtime_read_exact(source->reader, at, to, size)
			      : !read_exactly_at(source->fd, to, size, at);
}

/* An unsigned integer of at most 8 bytes, or 0 if it cannot be read. */
static inline uint64_t source_uint(const struct byte_source *source, uint64_t at, size_t size)
{
	uint64_t value = 0;

	return source_read(source, at, &value, size) ? value : 0;
}

/* A copy, for the caller to free. NULL if it cannot be read, or is larger than `limit`. */
static inline uint8_t *source_load(const struct byte_source *source, uint64_t at, uint64_t size,
				   size_t limit)
{
	AUTO_FREE uint8_t *bytes = size <= limit ? malloc(size ?: 1) : NULL;

	return bytes && source_read(source, at, bytes, size) ? TAKE(bytes) : NULL;
}
