/* A profile's samples as one sequence for each event and thread. */
#pragma once

#include "analysis/totals.h"

/* Tells threads apart within a process. Every CPU's idle task has id 0, so those get others. */
uint32_t timeline_thread(const struct bd_profile *profile, const struct profile_sample *sample);

bool timeline_same_track(const struct bd_profile *profile, const struct profile_sample *a,
			 const struct profile_sample *b);

/*
 * The samples' indexes, in order of event, process, thread and time, for the caller to free.
 * NULL without memory.
 */
uint32_t *timeline_order(const struct bd_profile *profile);

/*
 * Fills an empty list in that order, adding up only neighbours that have the same task and stack.
 * Returns 0, -E2BIG if the list's stacks would hold more than `most_frames`, or -ENOMEM.
 */
int timeline_totals(const struct bd_profile *profile, uint64_t most_frames, total_list *runs);
