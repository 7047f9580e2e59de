/*
 * A slice is what a collector has gathered since the slice before. It is made from a snapshot,
 * whose ledgers count from the collector's start. A slice's count only itself, so slices add up.
 */
#pragma once

#include "profile/profile.h"

/* Follows one collector. A zeroed one is at its start. */
struct slicer {
	uint64_t from; /* of the next snapshot */
	VEC(struct profile_event) events;
	struct profile_info info;
};

/* What left the window before a slice could take it. */
struct slice_gap {
	uint64_t ns, samples;
};

void slicer_deinit(struct slicer *slicer);

/* Turns a snapshot from `slicer->from` into a slice. Returns 0 or -ENOMEM. */
int slicer_cut(struct slicer *slicer, struct bd_profile *snapshot, struct slice_gap *gap);

/* Does the same to any snapshot, as far as its samples and its list of losses tell. */
void slice_from_snapshot(struct bd_profile *snapshot);
