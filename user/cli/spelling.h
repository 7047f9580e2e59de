/* Finds the valid word that a mistyped one was probably meant to be. */
#pragma once

#include <stddef.h>

struct spelling {
	const char *typed;
	const char *nearest; /* NULL until a word that is near enough has been offered */
	size_t distance;
};

static inline struct spelling spelling_of(const char *typed)
{
	return (struct spelling){.typed = typed};
}

/* `word` is kept, not copied. Of equally near words the first wins. */
void spelling_offer(struct spelling *spelling, const char *word);
