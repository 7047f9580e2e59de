/* Reading profiles from memory, and comparing them. Whatever goes wrong fails the running test. */
#pragma once

#include "profile/profile.h"

struct read_result {
	int code;
	struct bd_profile *profile; /* for the caller to destroy */
	char message[2048];	    /* the error, or else the last warning */
};

struct read_result read_bytes(const void *bytes, size_t size);
/* Everything that samples refer to must agree; indexes need not. */
void assert_same_profile(const struct bd_profile *actual, const struct bd_profile *expected);
/* Every index is in range, and the samples are in order within the profile's span. */
void assert_sound_profile(const struct bd_profile *profile);
