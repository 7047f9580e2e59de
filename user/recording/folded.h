/*
 * Reading folded stacks, ours or another tool's. The text is first summed into lines of words,
 * since what a word means can depend on the whole file.
 */
#pragma once

#include "profile/profile.h"
#include "recording/line_reader.h"

struct folded_lines {
	/* Only its strings and stacks are used: a stack is a distinct line's words, in order. */
	struct bd_profile *words;
	VEC(long double) counts; /* by stack */
	unsigned int scale;	 /* makes whole numbers of the counts */
};

/* Fills an empty profile with a sample for each distinct line. */
int folded_read(struct line_reader *reader, const struct logger *log, struct bd_profile *profile,
		struct bd_error *error);

/* folded_read()'s second step: turns the words into frames and tasks. Returns 0 or -ENOMEM. */
int folded_build(const struct folded_lines *lines, struct bd_profile *profile);

/* Whether the word names a clock, a counter or one of our own events. */
bool is_common_event(const char *word);
