/*
 * Keeps only the recent past. Tables only grow, so now and then the profile is replaced by a copy
 * of what is still wanted, and each part carries its indexes over.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bd_profile;
struct pipeline;

/* A zeroed one keeps everything. */
struct window {
	uint64_t length_ns, bytes_max;
	uint64_t floor;	  /* the memory limit has cost the samples from before this time */
	uint64_t evicted; /* by the memory limit, before their time */
	uint64_t last_copied;
	size_t checked; /* how many of the profile's samples have been compared with the floor */
};

/* The oldest time that a snapshot at `time` holds, if sampling began at `start`. */
uint64_t window_start(const struct window *window, uint64_t start, uint64_t time);
/* Counts as evicted the samples that were finished after the floor had passed them. */
void window_count_late(struct window *window, const struct bd_profile *profile);
/* Replaces the profile, if that is due. */
void window_poll(struct pipeline *pipeline);
