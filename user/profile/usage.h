/*
 * The CPU time of each container over the wall clock's time. It is a summary of a profile that is
 * small enough to read for many recordings at once.
 */
#pragma once

#include "profile/profile.h"

/* All of its strings are empty for what runs in no container. The struct has no padding. */
struct usage_container {
	string_id name; /* or else the id */
	string_id pod, pod_namespace;
};

struct usage_row {
	uint64_t start; /* of a step */
	uint64_t ns;
	uint32_t container;
};

/* A zeroed one is empty. Its times are nanoseconds since 1970. */
struct usage {
	uint64_t step;	  /* of the rows */
	uint64_t samples; /* of all events */
	coverage_list coverage;
	struct strings strings;
	VEC(struct usage_container) containers;
	struct hash_index container_index;
	VEC(struct usage_row) rows; /* a step and a container may have several */
};

void usage_deinit(struct usage *usage);

/*
 * Adds the samples of the first timer, from `from` on the profile's clock. The first profile
 * decides the step. Returns 0 or -ENOMEM.
 */
int usage_add(struct usage *usage, const struct bd_profile *profile, uint64_t from);
/* These two return the container's index, or -ENOMEM. */
int usage_copy_container(struct usage *usage, const struct usage *from, size_t index);
int usage_intern_container(struct usage *usage, const char *name, const char *pod,
			   const char *pod_namespace);
