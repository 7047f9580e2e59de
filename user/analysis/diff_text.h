/* Describes the two sides of a comparison. The table and both graphs share these texts. */
#pragma once

#include "analysis/diff.h"
#include "analysis/phrase.h"

struct side_caveats {
	struct caveat items[6];
	size_t count;
};

/* Everything that is missing from a side, or went wrong with it. */
struct side_caveats diff_side_caveats(const struct diff_side *side);
/* "a command's whole run", say; empty if it is not known. */
const char *diff_side_ending(const struct diff_side *side);
/* "2.50 s", or "no times". */
struct phrase diff_side_duration(const struct diff_side *side);

/* How the second side is scaled, or what else it could be; empty if there is nothing to say. */
struct caveat diff_basis_caveat(const struct diff *diff);
