/*
 * A sample that weighs microseconds stands for the time up to its time stamp, so only a part of it
 * may lie within a span. Every view counts just that part. A row of summed samples lies wholly
 * within its step.
 */
#pragma once

#include "profile/profile.h"

/* The part of a sample's weight that lies before `time`. */
uint64_t sample_weight_before(const struct bd_profile *profile, const struct profile_sample *sample,
			      uint64_t time);

/*
 * Shortens the samples that reach across `from` or `to` to their part between the two, and dates
 * them there, so that a filter by time keeps exactly that part. A `to` of 0 is no bound. Samples
 * that lie wholly outside stay as they are.
 */
void profile_clip_waits(struct bd_profile *profile, uint64_t from, uint64_t to);
