/* A profile's samples as one sequence for each event and thread. */
#pragma once

#include "profile/profile.h"

/* Tells threads apart within a process. Every CPU's idle task has id 0, so those get others. */
uint32_t timeline_thread(const struct bd_profile *profile, const struct profile_sample *sample);

bool timeline_same_track(const struct bd_profile *profile, const struct profile_sample *a,
			 const struct profile_sample *b);

/*
 * The samples' indexes, in order of event, process, thread and time, for the caller to free.
 * NULL without memory.
 */
uint32_t *timeline_order(const struct bd_profile *profile);
