/* Hysteresis: a level that stays high, or hovers about its threshold, fires once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A latch is rearmed by this many readings in a row at or below this share of its threshold. */
#define REARM_READINGS 2
#define REARM_SHARE 0.75

/* A zeroed one is armed. */
struct latch {
	uint8_t low_needed;
};

/* Takes a reading, which may be NAN. True if it fires. */
static inline bool latch_read(struct latch *latch, double level, double threshold)
{
	bool fires = !latch->low_needed && level > threshold;

	if (fires || (latch->low_needed && level > threshold * REARM_SHARE))
		latch->low_needed = REARM_READINGS;
	else if (latch->low_needed && level <= threshold * REARM_SHARE)
		latch->low_needed--;
	return fires;
}
