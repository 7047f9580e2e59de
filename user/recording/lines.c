#include "recording/lines.h"

#define SNIFF_SIZE 512

bool line_reader_init(struct line_reader *reader, struct source *source)
{
	size_t ready = source_fill(source, SNIFF_SIZE), size = MIN(ready, SNIFF_SIZE);
	const uint8_t *bytes = source_bytes(source);
	size_t zeros[2] = {0};

	*reader = (struct line_reader){.source = source, .unit = 2, .text = writer_to_memory()};
	for (size_t i = 0; i < size; i++)
		zeros[i % 2] += !bytes[i];
	if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2))) {
		reader->big_endian = bytes[0] == 0xfe;
		return MIN(zeros[0], zeros[1]) <= size / 8;
	}
	if (!zeros[0] && !zeros[1]) {
		reader->unit = 1;
		return true;
	}
	/* With no byte order mark, UTF-16 shows by the empty half of its ASCII characters. */
	reader->big_endian = zeros[0] > zeros[1];
	return MAX(zeros[0], zeros[1]) > size / 4 && MIN(zeros[0], zeros[1]) <= size / 64;
}

void line_reader_deinit(struct line_reader *reader)
{
	writer_deinit(&reader->text);
}

/* -1 at the end. */
static int peek_unit(const struct line_reader *reader)
{
	const uint8_t *bytes;

	if (source_fill(reader->source, reader->unit) < reader->unit)
		return -1;
	bytes = source_bytes(reader->source);
	if (reader->unit == 1)
		return bytes[0];
	return bytes[!reader->big_endian] << 8 | bytes[reader->big_endian];
}

static void take_utf16(struct line_reader *reader, uint32_t code)
{
	int next, extra;

	source_skip(reader->source, 2);
	next = peek_unit(reader);
	if ((code & 0xfc00) == 0xd800 && next >= 0 && (next & 0xfc00) == 0xdc00) {
		code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
		source_skip(reader->source, 2);
	}
	extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	writer_char(&reader->text, (char)((extra ? 0xff80 >> extra : 0) | code >> (6 * extra)));
	while (extra--)
		writer_char(&reader->text, (char)(0x80 | ((code >> (6 * extra)) & 0x3f)));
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
	int unit;

	if (reader->after_cr && peek_unit(reader) == '\n')
		source_skip(reader->source, reader->unit);
	reader->text.buffer.count = 0;
	reader->number++;
	while ((unit = peek_unit(reader)) >= 0 && unit != '\n' && unit != '\r') {
		if (reader->unit == 1)
			take_bytes(reader);
		else
			take_utf16(reader, unit);
		if (reader->text.error)
			return reader->text.error;
		if (reader->text.buffer.count > TEXT_LINE_MAX)
			return -E2BIG;
	}
	reader->after_cr = unit == '\r';
	reader->terminated = unit >= 0;
	if (reader->terminated)
		source_skip(reader->source, reader->unit);
	return reader->terminated || reader->text.buffer.count;
}
