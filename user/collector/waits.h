/*
 * Pairs the two halves of each wait, and turns it into samples that weigh microseconds. A long
 * wait is cut into slices, so that it shows while it lasts. A sample's time is its slice's end.
 */
#pragma once

#include "base/map.h"
#include "collector/workshop.h"
#include "profile/selection.h"

struct wait;

/* A zeroed one times nothing. */
struct waits {
	struct workshop *shop;
	bool enabled;
	uint16_t event;
	struct map open;   /* by tid */
	uint64_t carry_ns; /* what rounding has left over */
	uint64_t unpaired;
	uint64_t last_sliced;
	VEC(uint32_t) scratch;

	uint64_t sweeping_since; /* 0 without a job */
	uint64_t next_sweep, last_sweep;
	uint64_t sweeps;
	struct record_list found; /* by a sweep, on their way into the merge */
};

void waits_deinit(struct waits *waits);

/* For a wait's first half. Its walk must end in waits_resolve(). NULL without memory. */
struct wait *waits_begin(struct waits *waits, const struct record *sample);
/* A negative `stack` means that the walk failed. */
void waits_resolve(struct waits *waits, struct wait *wait, int stack, uint32_t task);
void waits_end(struct waits *waits, const struct record *sample);
/* Halves went missing from `time` on, so no open wait can be trusted to be still open. */
void waits_lose(struct waits *waits, uint64_t time);

/* Puts the open waits into the profile, as far as `time`, which the merge has reached. */
void waits_slice(struct waits *waits, uint64_t time);
/* Slices and sweeps, when they are due. */
void waits_poll(struct waits *waits, uint64_t watermark);
/* The merge must not pass this time, since a sweep's samples are still to come. */
uint64_t waits_horizon(const struct waits *waits);

void waits_carry(struct waits *waits, struct selection *selection);
