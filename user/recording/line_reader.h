/* Reads a profile's text line by line, with any byte order mark, and LF, CRLF or CR as endings. */
#pragma once

#include "base/error.h"
#include "base/writer.h"
#include "recording/source.h"

#define BLANKS " \t\x1a" /* the last one ends files from DOS */
#define UNKNOWN_INPUT "%s is neither a backdraft recording nor folded stacks"

struct line_reader {
	struct source *source;
	const char *name;     /* for messages */
	const char *encoding; /* that a byte order mark named, or NULL */
	const char *advice;   /* if it has the signature of another tool's file */
	uint64_t number;
	bool after_cr;
	struct writer text;
};

/* Refuses what is not text. Call line_reader_deinit() either way. */
int line_reader_init(struct line_reader *reader, struct source *source, const char *name,
		     struct bd_error *error);
void line_reader_deinit(struct line_reader *reader);

/*
 * Returns 1 and a line that is valid until the next call, 0 at the end, or a negative errno. A last
 * line that damage has cut short is left out.
 */
int line_reader_next(struct line_reader *reader, char **line, struct bd_error *error);
/* Whether damage ended the text early, in which case it warns. */
bool line_reader_was_cut(const struct line_reader *reader, const struct logger *log);
