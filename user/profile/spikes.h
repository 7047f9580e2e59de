/*
 * Finds the moment at which a container rose furthest above its own average. It sees each profile
 * before a merge sums it, so a spike of seconds is found in a span of days.
 */
#pragma once

#include "profile/usage.h"

/* A container's busiest step, with those next to it that are at least half as busy. */
struct spike {
	uint64_t start, end; /* since 1970 */
	double cpus;	     /* in the busiest step */
	double total_ns;     /* of the container, in all profiles */
};

/* A zeroed one is empty. */
struct spikes {
	struct usage all; /* has the containers, but no rows */
	VEC(struct spike) by_container;
};

void spikes_deinit(struct spikes *spikes);
/* Returns 0 or -ENOMEM. */
int spikes_add(struct spikes *spikes, const struct bd_profile *profile);
/* The container with the sharpest spike, or -ENOENT if none stands out. */
int spikes_sharpest(const struct spikes *spikes, uint64_t covered_ns);
