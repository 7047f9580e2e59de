/* What a profile knows to be missing from it, in the words that every view uses. */
#pragma once

#include "base/util.h"
#include "profile/profile.h"

/* Returned by value. The text is a phrase without a full stop, or empty if all is well. */
struct caveat {
	char text[384];
	bool is_grave; /* the user did not ask for it, and it may distort the results */
};

/* Adds to the text, after a semicolon if there is any yet. */
void caveat_add(struct caveat *caveat, bool is_grave, const char *format, ...) PRINTF_LIKE(3);
/* What the event could not see, how much that was, and the cure. */
struct caveat caveat_unseen(const struct bd_profile *profile, size_t event);
/* How the command failed: "exited with status 3". */
struct caveat caveat_failure(const struct profile_info *info);
