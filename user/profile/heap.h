/*
 * A heap over time. The samples of an event in held bytes are the blocks that are held at the end
 * of the profile, each dated at its allocation. So every view that adds up samples shows the heap.
 * The blocks that were freed before then are kept beside the samples, in `blocks`.
 *
 * While a profile is being collected or read, the held blocks are in `blocks` too, and are marked
 * when they are freed. profile_settle_heap() then turns the unmarked ones into samples.
 */
#pragma once

#include "profile/profile.h"

/* Makes samples of the blocks that were still held after `end`. Returns 0 or -ENOMEM. */
int profile_settle_heap(struct bd_profile *profile, uint64_t end);

/* Dates the older blocks that were still held at `start` at that time, so that a window has them.
 */
void profile_carry_blocks(struct bd_profile *profile, uint64_t start);
