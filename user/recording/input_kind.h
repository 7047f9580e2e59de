/*
 * Telling the kind of an input that is not a recording, by signatures near its start: a byte order
 * mark, or another tool's format, which is refused by its name.
 */
#pragma once

#include "recording/source.h"

struct input_kind {
	const char *start; /* what the file begins with, in any case */
	size_t start_size;
	const char *holds;  /* text that must also occur in its first 16 KiB, or NULL */
	const char *ending; /* an ending of the file's name that also identifies it */
	/* One of these is set: iconv's name for what a byte order mark means, or what to say. */
	const char *encoding, *advice;
	const char *converter; /* a command that takes the file's name, and prints what we read */
};

/* NULL if no signature fits. Consumes nothing. `name` may have an ending that tells. */
const struct input_kind *input_kind_of(struct source *source, const char *name);

/* Whether there is a zero byte near the start, which no text in UTF-8 has. */
bool input_is_binary(struct source *source);
