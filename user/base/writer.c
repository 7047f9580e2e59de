#include "base/writer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"

#define FLUSH_AT (64 * KIB)

void writer_deinit(struct writer *writer)
{
	vec_free(&writer->buffer);
}

int writer_flush(struct writer *writer)
{
	if (writer->fd >= 0 && !writer->error) {
		writer->error = write_all(writer->fd, writer->buffer.items, writer->buffer.count);
		writer->buffer.count = 0;
	}
	return writer->error;
}

void writer_bytes(struct writer *writer, const void *bytes, size_t size)
{
	if (!writer->error)
		writer->error = vec_append(&writer->buffer, bytes, size);
	if (writer->buffer.count >= FLUSH_AT)
		writer_flush(writer);
}

void writer_printf(struct writer *writer, const char *format, ...)
{
	char small[256], *large;
	va_list arguments;
	int length;

	va_start(arguments, format);
	length = vsnprintf(small, sizeof(small), format, arguments);
	va_end(arguments);
	if (length >= 0 && (size_t)length < sizeof(small)) {
		writer_bytes(writer, small, length);
		return;
	}

	va_start(arguments, format);
	length = vasprintf(&large, format, arguments);
	va_end(arguments);
	if (length < 0) {
		writer->error = writer->error ? writer->error : -ENOMEM;
		return;
	}
	writer_bytes(writer, large, length);
	free(large);
}

void writer_uleb(struct writer *writer, uint64_t value)
{
	uint8_t bytes[10];
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[size++] = (value & 0x7f) | 0x80;
	bytes[size++] = value;
	writer_bytes(writer, bytes, size);
}

void writer_base64(struct writer *writer, const void *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < size; at += 3) {
		size_t count = MIN(size - at, 3);
		char group[4] = {'=', '=', '=', '='};
		uint32_t bits = 0;

		for (size_t i = 0; i < count; i++)
			bits |= (uint32_t)((const uint8_t *)bytes)[at + i] << (16 - 8 * i);
		for (size_t i = 0; i <= count; i++)
			group[i] = digits[bits >> (18 - 6 * i) & 63];
		writer_bytes(writer, group, sizeof(group));
	}
}
