/* Hysteresis: a level that stays high, or hovers about its threshold, fires once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A latch is armed again after so many readings in a row at or below this share of its threshold.
 */
#define CALM_READINGS 2
#define CALM_SHARE 0.75

/* A zeroed one is armed. */
struct latch {
	uint8_t low_needed;
};

/* Takes a reading, which may be NAN. True if it fires. */
static inline bool latch_read(struct latch *latch, double level, double threshold)
{
	bool fires = !latch->low_needed && level > threshold;

	if (fires || (latch->low_needed && level > threshold * CALM_SHARE))
		latch->low_needed = CALM_READINGS;
	else if (latch->low_needed && level <= threshold * CALM_SHARE)
		latch->low_needed--;
	return fires;
}
