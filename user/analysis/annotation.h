/*
 * Where one function's weight went: by line of source, with inlined code under its call, and by
 * address. A stack counts once, for its innermost call of the function, as in breakdown.h.
 * user/viewer/source.js follows the same rules.
 */
#pragma once

#include "analysis/breakdown.h"

/* What tells one annotated line from another. */
struct line_key {
	uint32_t call; /* 1 + the index of the line that it was inlined into, or 0 */
	string_id function, file;
	uint32_t line;
};

struct annotated_line {
	struct line_key key;
	struct share share; /* inlined code counts in the total of its call, and not in its self */
};

struct annotated_frame {
	uint32_t frame;
	struct share share; /* inlined code counts in its self */
};

struct annotation {
	uint64_t total;
	uint64_t self; /* with the code that was inlined into it */
	VEC(struct annotated_line) lines;
	VEC(struct annotated_frame) frames; /* by module, and then by address */
};

/*
 * Annotates the frame names that `chosen` marks and that are called `name`, a string of the frame
 * names. Returns 0 or -ENOMEM. Call annotation_deinit() either way.
 */
int annotation_init(struct annotation *annotation, const struct breakdown *breakdown,
		    const bool *chosen, string_id name);
void annotation_deinit(struct annotation *annotation);
