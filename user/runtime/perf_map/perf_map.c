/* A perf map has a line for each piece of code: its start and size in hex, then its name. */
#include <ctype.h>
#include <errno.h>

#include "base/util.h"
#include "runtime/perf_map/stream.h"

/* Takes the number and the blanks after it. The line ends with a newline, which stops any loop. */
static bool take_hex(const char **text, uint64_t *value)
{
	const char *at = *text + ((*text)[0] == '0' && (*text)[1] == 'x' ? 2 : 0);
	size_t digits = 0;

	for (*value = 0; isxdigit((unsigned char)*at); at++, digits++)
		*value = *value << 4 | (*at <= '9' ? *at - '0' : (*at | 0x20) - 'a' + 10);
	if (!digits || digits > 16 || (*at != ' ' && *at != '\t'))
		return false;
	*text = at + strspn(at, " \t");
	return true;
}

int perf_map_parse(struct jit_stream *stream, struct jit_piece *piece, struct jit_batch *batch)
{
	size_t size = cursor_left(&piece->bytes);
	const char *first = cursor_take(&piece->bytes, size), *line = first, *end;
	bool is_last = stream->offset + size == piece->file_size;

	for (; (end = memchr(line, '\n', first + size - line)); line = end + 1) {
		struct jit_entry entry = {.earliest = piece->earliest, .latest = piece->latest};

		if (take_hex(&line, &entry.start) && take_hex(&line, &entry.size) &&
		    jit_batch_add(batch, entry, line, end - line))
			return -ENOMEM;
	}
	if (line == first && !is_last)
		stream->damage = "it has a line of over a megabyte";
	stream->offset += line - first;
	return 0;
}
