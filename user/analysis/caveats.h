/* Describes what is missing from a profile. All views share these descriptions. */
#pragma once

#include "base/util.h"
#include "profile/profile.h"

/* Returned by value. The text is a phrase without a full stop, or empty if all is well. */
struct caveat {
	char text[384];
	bool is_severe; /* the user did not ask for it, and it may distort the results */
};

/* Adds to the text, after a semicolon if there is any yet. */
void caveat_add(struct caveat *caveat, bool is_severe, const char *format, ...) PRINTF_LIKE(3);
/* Says what the event could not sample, how much that was, and how to fix it. */
struct caveat caveat_unseen(const struct bd_profile *profile, size_t event);
/* How the command failed: "exited with status 3". */
struct caveat caveat_failure(const struct profile_info *info);
