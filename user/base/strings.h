/* Interned strings, made clean on the way in (see text_clean). A zeroed table is empty. */
#pragma once

#include "base/hash.h"
#include "base/vec.h"

/* Longer strings are cut. */
#define STRING_MAX 4096

/* Ids are dense. 0 is the empty string, which every table holds. */
typedef uint32_t string_id;

struct strings {
	VEC(char *) texts; /* by id - 1 */
	struct hash_index index;
	size_t bytes;
};

/* These return the id, or -ENOMEM. NULL counts as the empty string. */
int strings_intern(struct strings *strings, const char *text);
int strings_intern_bytes(struct strings *strings, const char *text, size_t length);
/* Returns the id of a clean text, or -ENOENT. */
int strings_find(const struct strings *strings, const char *text);

/* Valid for as long as the table. */
static inline const char *strings_get(const struct strings *strings, string_id id)
{
	return id ? strings->texts.items[id - 1] : "";
}

/* One more than the highest id. */
static inline size_t strings_count(const struct strings *strings)
{
	return strings->texts.count + 1;
}

void strings_deinit(struct strings *strings);
