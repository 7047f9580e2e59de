/* Reading a recording that is about to be merged. See also bd_profile_read(). */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/*
 * Unlike bd_profile_read(), it refuses folded stacks, and the profile's tables may hold entries
 * that no sample uses. With `may_be_open`, a recording that just stops is not incomplete.
 */
int recording_read(int fd, const char *name, bool may_be_open, const struct logger *log,
		   struct bd_profile **profile, struct bd_error *error);
