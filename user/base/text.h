/* Cleans, measures and compares untrusted text, such as paths and names from profiled programs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

/*
 * Copies `length` bytes as one line of valid UTF-8, with a terminator. Each byte of an invalid
 * sequence, a control character, a line separator or a direction override becomes `\xNN`. What
 * does not fit is cut at a character's boundary. Clean text is unchanged. Returns the length.
 */
size_t text_clean(char *out, size_t capacity, const char *text, size_t length);

struct text_character {
	wchar_t code; /* U+FFFD for a byte that text_clean() would escape */
	int size;     /* in bytes, at least 1 */
	int width;    /* in columns of a terminal or of a monospaced font: 0, 1 or 2 */
};

/* The first character of UTF-8 text that is not empty. The caller's locale plays no part. */
struct text_character text_character_at(const char *text);
/*
 * Writes a code point as up to four bytes, and returns their end. A surrogate comes out as invalid
 * UTF-8, which text_clean() then escapes.
 */
char *text_put_utf8(char *out, uint32_t point);
/* The columns that UTF-8 text takes. */
int text_width(const char *text);

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static inline const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* `out` holds 2 * size + 1 bytes. */
void text_hex(char *out, const void *bytes, size_t size);

/* Copies a list that ends with NULL, as one allocation. NULL counts as the empty list. */
char **text_list_copy(const char *const *texts);
