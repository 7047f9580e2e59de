/* Text for a figure: escaped, cut to fit, and numbers as people read them. */
#pragma once

#include <stdbool.h>

#include "base/writer.h"

/* How many cells of a monospaced font clean UTF-8 takes. */
size_t svg_columns(const char *text);
/* Writes clean UTF-8 as character data. If it is wider than `columns`, it ends in an ellipsis. */
void svg_write_text(struct writer *out, const char *text, size_t columns);
/* The same for a function's name, which gives up its namespace or class first, as in the viewer. */
void svg_write_name(struct writer *out, const char *name, size_t columns);

/* Returned by value, so that several fit in one call to printf. */
struct phrase {
	char text[48];
};

struct phrase phrase_count(double count);
struct phrase phrase_time(double nanoseconds);
/* Never rounds to none or to all: 0% and 100% are exact. */
struct phrase phrase_share(double part, double whole);
