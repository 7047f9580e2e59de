/* Lines of text, ended by LF, CRLF or CR. */
#pragma once

#include "base/writer.h"
#include "recording/source.h"

#define TEXT_LINE_MAX (2 * MIB)

struct line_reader {
	struct source *source;
	bool after_cr;
	bool terminated; /* the line had an ending */
	uint64_t number;
	struct writer text;
};

void line_reader_init(struct line_reader *reader, struct source *source);
void line_reader_deinit(struct line_reader *reader);
/* Returns 1, 0 at the end, -E2BIG for a line past TEXT_LINE_MAX, or -ENOMEM. */
int line_read(struct line_reader *reader);
