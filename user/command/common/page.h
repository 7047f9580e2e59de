/*
 * Lays out the text of `report`, `diff` and the summary of `record`. A terminal gets colour and
 * lines that fit it. A pipe gets plain lines with whole names, for grep.
 */
#pragma once

#include <stdio.h>

#include "base/util.h"
#include "command/common/terminal.h"

#define PAGE_UNLIMITED (1 << 20)

struct page {
	FILE *out;
	int width;    /* or PAGE_UNLIMITED */
	bool unicode; /* may draw with more than ASCII */
	const struct palette *colours;
};

struct page page_on(FILE *out);

/* Ends a line that has reached column `indent`, folding `text` at spaces to fit in `width`. */
void print_wrapped(FILE *out, const char *text, unsigned int indent, unsigned int width);
/* A caption and a text, which is cleaned and wrapped. An empty caption continues the row before. */
void page_row(const struct page *page, const char *caption, const char *colour, const char *format,
	      ...) PRINTF_LIKE(4);
/* A line that is cleaned and wrapped. */
void page_note(const struct page *page, const char *colour, const char *format, ...) PRINTF_LIKE(3);

/*
 * Prints `name` and `suffix`, which must be clean, without their middle if they need more than
 * `room`. Returns the columns used.
 */
int page_name(const struct page *page, const char *name, const char *suffix, int room);
/* Always takes `room` columns. Any share above 0 shows. */
void page_bar(const struct page *page, double share, int room);
