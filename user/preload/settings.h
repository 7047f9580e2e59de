/* What the collector writes into its copy of the preloaded library, and the probes that it sets. */
#pragma once

#include <stdint.h>

#define PRELOAD_MARKER "backdraft preload settings"
/* The library's file name begins with this. */
#define PRELOAD_NAME "libbackdraft-preload-"
#define PRELOAD_PATH_MAX 256

/* Their arguments are (address, weight, real address) and (address). */
#define PRELOAD_SAMPLE_PROBE "backdraft_block_sampled"
#define PRELOAD_FREE_PROBE "backdraft_block_freed"

struct preload_settings {
	char marker[32];
	uint64_t mean;
	uint64_t follows_frees;
	char path[PRELOAD_PATH_MAX]; /* its own */
};
