/*
 * Keeps a long run's memory from growing with its samples. Once there are more than the options'
 * `sample_limit`, they leave the profile, and are summed over steps of time.
 */
#pragma once

#include "collector/context/context.h"
#include "profile/rollup.h"

struct summing {
	struct context *context;
	/* Only the rows are this profile's own. The rest is borrowed while they are summed. */
	struct bd_profile sums;
	struct rollup rollup;
	size_t row_limit; /* past it, the step grows */
	/* These have left the profile, and are summed a few at a time, from the last one back. */
	typeof(((struct bd_profile *)0)->samples) waiting;
};

PART summing_init(struct summing *summing, struct context *context);

/* Takes all samples out of the profile if they are to be summed. Returns whether it did. */
bool summing_take(struct summing *summing);
/*
 * Sums what has been taken with the samples of `view`, a shallow copy of the profile, and notes
 * the step. If it returns 1, the caller frees the view's `samples` and `coverage`. Otherwise it
 * returns 0, as nothing has been taken, or -ENOMEM.
 */
int summing_add_to(const struct summing *summing, struct bd_profile *view);
