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

/* An event that has no change has kept its first rate. The owner frees `changes`. */
struct rates {
	VEC(struct rate_change) changes; /* in order of time */
};

/* Gives the kernel the event's new rate, and notes the change. */
int rates_change(struct rates *rates, const struct context *context, uint16_t event,
		 uint32_t frequency);
/* Forgets the changes that no sample from `time` on depends on. */
void rates_forget(struct rates *rates, uint64_t time);
/*
 * For a snapshot, whose samples are in order. An event's period becomes the shortest that it had in
 * the snapshot's span, and a sample that stands for longer weighs more.
 */
void rates_weigh(const struct rates *rates, struct bd_profile *snapshot);
