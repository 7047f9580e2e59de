#include "recording/line_reader.h"

#include <inttypes.h>

#include "base/typed_text.h"
#include "recording/input_kind.h"

#define TEXT_LINE_MAX (2 * MIB)

int line_reader_init(struct line_reader *reader, struct source *source, const char *name,
		     struct bd_error *error)
{
	const struct input_kind *kind = input_kind_of(source, name);

	*reader = (struct line_reader){.source = source, .name = name, .text = writer_to_memory()};
	if (kind && kind->encoding) {
		int err;

		reader->encoding = kind->encoding;
		source_skip(source, kind->start_size);
		err = strcmp(kind->encoding, "UTF-8") ? source_decode(source, kind->encoding) : 0;
		if (err)
			return fail(error, err, "cannot convert %s from %s (%s): save it as UTF-8",
				    name, kind->encoding, errno_text(err));
		kind = input_kind_of(source, name);
	}
	reader->advice = kind ? kind->advice : NULL;
	if (kind && kind->converter)
		return fail(error, -EBADMSG,
			    UNKNOWN_INPUT ": %s: convert it with `%s '%s' > profile.txt`", name,
			    kind->advice, kind->converter,
			    strchr(name, '\'') || source->fd == STDIN_FILENO ? "FILE" : name);
	if (!input_is_binary(source))
		return 0;
	return fail(error, -EBADMSG, UNKNOWN_INPUT ": %s", name,
		    reader->advice ?: "it holds binary data, or UTF-16 with no byte order mark");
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

/* Returns 1, 0 at the end, -E2BIG for a line past TEXT_LINE_MAX, or -ENOMEM. */
static int read_line(struct line_reader *reader)
{
	int byte;

	if (reader->after_cr && peek(reader) == '\n')
		source_skip(reader->source, 1);
	reader->text.buffer.count = 0;
	reader->number++;
	while ((byte = peek(reader)) >= 0 && byte != '\n' && byte != '\r') {
		size_t ready = source_fill(reader->source, 1), size = 0;
		const uint8_t *bytes = source_bytes(reader->source);

		while (size < ready && bytes[size] != '\n' && bytes[size] != '\r')
			size++;
		writer_bytes(&reader->text, bytes, size);
		source_skip(reader->source, size);
		if (reader->text.error)
			return reader->text.error;
		if (reader->text.buffer.count > TEXT_LINE_MAX)
			return -E2BIG;
	}
	reader->after_cr = byte == '\r';
	if (byte < 0)
		return reader->text.buffer.count && !reader->source->error;
	source_skip(reader->source, 1);
	return 1;
}

int line_reader_next(struct line_reader *reader, char **line, struct bd_error *error)
{
	int got = read_line(reader);

	if (got == -E2BIG)
		return fail(error, got,
			    "%s, line %" PRIu64 ": longer than %llu MiB, so it is no stack",
			    reader->name, reader->number, TEXT_LINE_MAX / MIB);
	if (!got && reader->source->error == -E2BIG)
		return fail(error, -E2BIG, GZIP_BOMB, reader->name);
	if (!got && reader->source->error == -EILSEQ)
		return fail(error, -EILSEQ,
			    "%s, line %" PRIu64 ": cannot be read as %s, which its byte order mark "
			    "says it is: save it as UTF-8",
			    reader->name, reader->number, reader->encoding);
	if (!got)
		return 0;
	vec_for_each(character, &reader->text.buffer)
		*character = *character ? *character : '\xff';
	writer_char(&reader->text, '\0');
	if (reader->text.error)
		return fail_no_memory(error);
	*line = typed_text_start(reader->text.buffer.items);
	return 1;
}

bool line_reader_was_cut(const struct line_reader *reader, const struct logger *log)
{
	int cause = reader->source->error;

	if (cause)
		log_warning(log, "%s is incomplete: at line %" PRIu64 ", %s", reader->name,
			    reader->number,
			    cause == -EBADMSG ? "its gzip stream is cut short or damaged"
					      : errno_text(cause));
	return cause;
}
