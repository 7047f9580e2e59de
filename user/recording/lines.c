#include "recording/lines.h"

void line_reader_init(struct line_reader *reader, struct source *source)
{
	*reader = (struct line_reader){.source = source, .text = writer_to_memory()};
}

void line_reader_deinit(struct line_reader *reader)
{
	writer_deinit(&reader->text);
}

/* -1 at the end. */
static int peek(const struct line_reader *reader)
{
	return source_fill(reader->source, 1) ? source_bytes(reader->source)[0] : -1;
}

static void take_bytes(struct line_reader *reader)
{
	size_t ready = source_fill(reader->source, 1), size = 0;
	const uint8_t *bytes = source_bytes(reader->source);

	while (size < ready && bytes[size] != '\n' && bytes[size] != '\r')
		size++;
	writer_bytes(&reader->text, bytes, size);
	source_skip(reader->source, size);
}

int line_read(struct line_reader *reader)
{
	int byte;

	if (reader->after_cr && peek(reader) == '\n')
		source_skip(reader->source, 1);
	reader->text.buffer.count = 0;
	reader->number++;
	while ((byte = peek(reader)) >= 0 && byte != '\n' && byte != '\r') {
		take_bytes(reader);
		if (reader->text.error)
			return reader->text.error;
		if (reader->text.buffer.count > TEXT_LINE_MAX)
			return -E2BIG;
	}
	reader->after_cr = byte == '\r';
	reader->terminated = byte >= 0;
	if (reader->terminated)
		source_skip(reader->source, 1);
	return reader->terminated || reader->text.buffer.count;
}
