/*
 * Reading folded stacks, ours or another tool's. The text is first summed into lines of words,
 * since what a word means can depend on the whole file.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "recording/source.h"

struct folded_lines {
	/* Only its strings and stacks are used: a stack is a distinct line's words, in order. */
	struct bd_profile *words;
	VEC(long double) counts; /* by stack */
	unsigned int scale;	 /* makes whole numbers of the counts */
};

/* Fills an empty profile with a sample for each distinct line. `name` is for messages. */
int folded_read(struct source *source, const char *name, const struct logger *log,
		struct bd_profile *profile, struct bd_error *error);

/* folded_read()'s second step: turns the words into frames and tasks. Returns 0 or -ENOMEM. */
int folded_build(const struct folded_lines *lines, struct bd_profile *profile);
