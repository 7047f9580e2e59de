/*
 * The rates that events have had. The pipeline's samples all weigh 1, whatever the rate, and a
 * snapshot gives them the weights that make them comparable.
 */
#pragma once

#include "collector/context/context.h"

struct rate_change {
	uint64_t time;
	uint64_t before_ns, after_ns; /* the time between two samples, before and after it */
	uint16_t event;
};

/* An event that has no change has kept its first rate. */
struct rates {
	VEC(struct rate_change) changes; /* in order of time */
};

PART rates_init(struct rates *rates);

/*
 * Gives the kernel the event's new period or frequency, `value`, and notes the change. Its
 * `before_ns` is the event's first interval, and counts only if the event has had no other change.
 */
int rates_change(struct rates *rates, struct capture *capture, struct rate_change change,
		 uint64_t value);
/* Forgets the changes that no sample from `time` on depends on. */
void rates_forget(struct rates *rates, uint64_t time);
/*
 * For a snapshot, whose samples are in order. An event's period becomes the shortest that it had in
 * the snapshot's span, and a sample that stands for longer weighs more.
 */
void rates_weigh(const struct rates *rates, struct bd_profile *snapshot);
