/* The result of a lookup: the functions at one address, innermost first, with their strings. */
#pragma once

#include "base/writer.h"
#include "profile/profile.h"

/* Deeper inlining than this is taken for damage. */
#define INLINE_DEPTH_MAX 256

enum name_style {
	NAME_LINKER, /* perhaps mangled, perhaps with a version */
	NAME_GO,
	NAME_PLT_STUB, /* the linker's name of the function that a PLT stub leads to */
	NAME_FINAL,    /* to be shown as it is */
};

struct inline_chain {
	VEC(struct source_line) lines; /* their strings are set by inline_chain_finish() */
	struct writer text;	       /* three terminated strings for each line */
};

static inline struct inline_chain inline_chain_empty(void)
{
	return (struct inline_chain){.text = writer_to_memory()};
}

void inline_chain_deinit(struct inline_chain *chain);
void inline_chain_clear(struct inline_chain *chain);

/* Adds the next function outwards. The strings are copied; `file` may be NULL. */
void inline_chain_add(struct inline_chain *chain, const char *name, enum name_style style,
		      const char *file, uint32_t line);
/* Returns the count of lines, or -ENOMEM. */
int inline_chain_finish(struct inline_chain *chain, const struct source_line **lines);
