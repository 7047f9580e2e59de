/*
 * Keeps only the recent past. Tables only grow, so now and then the profile is replaced by a copy
 * of what is still wanted, and each part carries its indexes over.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pipeline;

/* A zeroed one keeps everything. */
struct window {
	uint64_t length_ns, bytes_max;
	uint64_t floor;	  /* the memory limit has cost the samples from before this time */
	uint64_t evicted; /* by the memory limit, before their time */
	uint64_t last_copied;
};

/* The oldest time that a snapshot at `time` holds, if sampling began at `start`. */
uint64_t window_start(const struct window *window, uint64_t start, uint64_t time);
/* Replaces the profile, if that is due. */
void window_poll(struct pipeline *pipeline);
