/* Finds functions by what a user typed: a name, a glob, or a part of just one name. */
#pragma once

#include "analysis/frame_names.h"

/* What stands first in another tool's folded stacks may be a function. */
bool may_be_function(const struct frame_names *frame_names, frame_name_id id);

/*
 * Sets `chosen[i][id]` for the frame names of `profiles[i]` that `wanted` means, and clears none.
 * It means the same in all the profiles. Fails, with suggestions, if none of them has it.
 */
int choose_functions(const struct frame_names *profiles, size_t count, const char *wanted,
		     bool *const *chosen, struct bd_error *error);
