/*
 * Buffered output, to a descriptor or to memory. The first failure sticks and later writes do
 * nothing, so callers check once, with writer_flush().
 */
#pragma once

#include "base/vec.h"

struct writer {
	VEC(char) buffer; /* in memory: all that was written */
	int fd;		  /* -1 in memory; not owned */
	int error;
};

static inline struct writer writer_to_fd(int fd)
{
	return (struct writer){.fd = fd};
}

static inline struct writer writer_to_memory(void)
{
	return (struct writer){.fd = -1};
}

/* Does not flush. */
void writer_deinit(struct writer *writer);

void writer_bytes(struct writer *writer, const void *bytes, size_t size);
void writer_printf(struct writer *writer, const char *format, ...) PRINTF_LIKE(2);

static inline void writer_text(struct writer *writer, const char *text)
{
	writer_bytes(writer, text, strlen(text));
}

static inline void writer_char(struct writer *writer, char character)
{
	/* The next longer write flushes, or at the latest the next one that needs more room. */
	if (writer->buffer.count < writer->buffer.capacity && !writer->error)
		writer->buffer.items[writer->buffer.count++] = character;
	else
		writer_bytes(writer, &character, 1);
}

void writer_uleb(struct writer *writer, uint64_t value);
void writer_base64(struct writer *writer, const void *bytes, size_t size);

/* Returns the first failure, as a negative errno. */
int writer_flush(struct writer *writer);
