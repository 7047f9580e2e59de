/* The functions found at one address, and the text that they point to. */
#pragma once

#include "base/writer.h"
#include "profile/profile.h"

/* Deeper inlining than this is taken for damage. */
#define INLINE_DEPTH_MAX 256

enum spelling {
	SPELLING_LINKER, /* perhaps mangled, perhaps with a version */
	SPELLING_GO,
	SPELLING_STUB,	/* the linker's name of the function that a PLT stub leads to */
	SPELLING_FINAL, /* to be shown as it is */
};

struct answer {
	VEC(struct source_line) lines; /* their strings are set by answer_finish() */
	struct writer text;	       /* three terminated strings for each line */
};

static inline struct answer answer_empty(void)
{
	return (struct answer){.text = writer_to_memory()};
}

void answer_deinit(struct answer *answer);
void answer_clear(struct answer *answer);

/* Adds the next function outwards. The strings are copied; `file` may be NULL. */
void answer_add(struct answer *answer, const char *name, enum spelling spelling, const char *file,
		uint32_t line);
/* Returns the count of lines, or -ENOMEM. */
int answer_finish(struct answer *answer, const struct source_line **lines);
