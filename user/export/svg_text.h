/* Text for a figure: escaped, and cut to fit. */
#pragma once

#include <stdbool.h>

#include "base/writer.h"

/* Writes clean UTF-8 as character data. If it is wider than `columns`, it ends in an ellipsis. */
void svg_write_text(struct writer *out, const char *text, size_t columns);
/* The same for a function's name, which gives up its namespace or class first, as in the viewer. */
void svg_write_name(struct writer *out, const char *name, size_t columns);
