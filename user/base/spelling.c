#include "base/spelling.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "base/util.h"

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, substitutions and swaps of neighbours count one each. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			int best = (int)MAX(i, j);

			if (i > 0 && j > 0) {
				best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
				best = MIN(best,
					   cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
			}
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

void spelling_offer(struct spelling *spelling, const char *word)
{
	size_t typed_length = strlen(spelling->typed), length = strlen(word), distance;
	size_t tolerance = 1 + typed_length / 5;

	if (typed_length < 2 || typed_length > LONGEST_WORD || length > LONGEST_WORD)
		return;
	/* The lengths alone rule out most of a large symbol table. */
	distance = MAX(length, typed_length) - MIN(length, typed_length);
	if (distance <= tolerance)
		distance = edit_distance(spelling->typed, typed_length, word, length);
	if (typed_length > 2 && text_starts_with(word, spelling->typed))
		distance = MIN(distance, tolerance);
	if (distance <= tolerance && (!spelling->nearest || distance < spelling->distance)) {
		spelling->nearest = word;
		spelling->distance = distance;
	}
}

static void keep_copy(struct spelling *spelling, const char *word)
{
	snprintf(spelling->copy, sizeof(spelling->copy), "%s", word);
	spelling->nearest = spelling->copy;
}

void spelling_offer_copy(struct spelling *spelling, const char *word)
{
	spelling_offer(spelling, word);
	if (spelling->nearest == word)
		keep_copy(spelling, word);
}

void spelling_force(struct spelling *spelling, const char *word)
{
	keep_copy(spelling, word);
	spelling->distance = 0;
}
