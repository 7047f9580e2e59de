/* Sets an option by its name, for a line of the settings file or a parameter of a URL. */
#pragma once

#include "command/common/options.h"

/*
 * Stores `value`, which is kept and not copied. For an option that takes none it is NULL, empty,
 * or a word such as "true", "No" or "OFF". Returns the index of the option's group, or a negative
 * errno.
 */
int named_option_set(const struct option_group *groups, const char *name, const char *value,
		     struct bd_error *error);
