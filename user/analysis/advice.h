/*
 * What to do about a profile's cut stacks and unnamed frames. The summary, the report and the
 * viewer all print these words. They are chosen by the file or the runtime that most of the trouble
 * is in.
 */
#pragma once

#include "profile/profile.h"

#define ADVICE_MAX 320
#define ADVICE_ALL_EVENTS (-1)

/*
 * Each is a clause that begins in lower case, to follow a colon or a semicolon. It is empty where
 * nothing would help, or where too little is affected. It may hold a file's name, which is
 * untrusted.
 */
struct advice {
	char cuts[BD_CUT_SLOTS][ADVICE_MAX]; /* by enum bd_cut */
	char unnamed_in_files[ADVICE_MAX];
	char unnamed_generated[ADVICE_MAX];
};

/* `unprivileged`: the recording is known to have been made without root. Returns 0 or -ENOMEM. */
int profile_advise(const struct bd_profile *profile, int event, bool unprivileged,
		   struct advice *advice);
