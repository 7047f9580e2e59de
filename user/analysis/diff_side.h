/* One side of a comparison as a whole: its total, and how well that is known. */
#pragma once

#include "analysis/diff.h"

/* Fills a zeroed `sums` for the event at `index`. Returns what a weight of 1 is worth in `unit`. */
double diff_side_measure(struct diff_side *sums, const struct bd_profile *profile, uint16_t index,
			 enum diff_unit unit);
