/* Finds the valid word that a mistyped one was probably meant to be. */
#pragma once

#include <stddef.h>

#define LONGEST_WORD 64

struct spelling {
	const char *typed;
	const char *nearest; /* NULL until a word that is near enough has been offered */
	size_t distance;
	char copy[2 * LONGEST_WORD];
};

static inline struct spelling spelling_of(const char *typed)
{
	return (struct spelling){.typed = typed};
}

/* `word` is kept, not copied. Of equally near words the first wins. */
void spelling_offer(struct spelling *spelling, const char *word);
/* Like spelling_offer(), but copies `word`. `spelling` must not be moved afterwards. */
void spelling_offer_copy(struct spelling *spelling, const char *word);
/* Makes a copy of `word` the nearest, whatever its distance. */
void spelling_force(struct spelling *spelling, const char *word);
