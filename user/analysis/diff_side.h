/* One side of a comparison: a profile's total for an event, and how much may be missing. */
#pragma once

#include "analysis/caveats.h"
#include "analysis/noise.h"

#define DIFF_LOST_REASON "lost samples: raise --buffer-size, or lower the rate"

/* Amounts are of the diff's quantity, and are never scaled to the other side. */
struct diff_side {
	uint64_t samples;
	double total;	 /* with what was lost or unseen, as far as that is known */
	double variance; /* of `total`, from sampling alone */
	double draws;	 /* the effective sample size: as many equal samples would be as precise */
	/* What the total could be, given what is missing. `most` may be infinite. */
	double least, most;
	const char *uncertainty; /* why `least` and `most` differ, and how to fix that */

	double lost;   /* the share of `total` that was lost, and has been added back */
	double unseen; /* the part of `total` that the kernel counted, and no sample shows */
	uint64_t unplaced_lost_ns; /* of waits that may be other threads', or from another time */
	uint64_t throttled_ns;
	unsigned int unseen_bits; /* enum bd_unseen */
	struct caveat unseen_caveat, failure;
	bool incomplete;
	bool is_saturated; /* most of its time is in threads or CPUs that have none to spare */

	uint64_t duration_ns; /* 0 if it has no times */
	uint64_t missing_ns;  /* of its span, which is then only partly covered */
	enum bd_ending ending;
	int command_status;
	double weight_scale; /* from a sample's weight to an amount */
};

/* Returns 0 or -ENOMEM. */
int diff_side_init(struct diff_side *side, const struct bd_profile *profile, uint16_t index,
		   enum quantity quantity);
/* Widens a side's bounds to allow for what only the other side could sample or measure. */
void diff_side_match(struct diff_side *side, const struct diff_side *other);

/* What one of the profile's own samples stands for, at `scale` for each unit of its weight. */
struct measure diff_sample_measure(const struct bd_profile *profile,
				   const struct profile_sample *sample, double scale);
