/* Helpers for the JSON formats. Their names must differ from Jansson's, which is linked too. */
#pragma once

#include "base/writer.h"

/* Writes clean text (see text_clean) as the inside of a JSON string, without its quotes. */
void json_escape(struct writer *out, const char *text);
/* The same, with the quotes. */
void json_quote(struct writer *out, const char *text);
/* Several times faster than writer_printf(), for files that are mostly numbers. */
void json_digits(struct writer *out, uint64_t value);
