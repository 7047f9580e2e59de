/* A profile's samples with time left out: one total for each event, task and stack. */
#pragma once

#include "profile/profile.h"

struct total {
	uint64_t weight;
	uint64_t samples;
	uint32_t stack, task;
	uint16_t event;
};

typedef VEC(struct total) total_list;

/* Fills an empty list, in order of first appearance. Returns 0 or -ENOMEM. */
int totals_sum(const struct bd_profile *profile, total_list *totals);
