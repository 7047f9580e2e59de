/*
 * Names the profile's new frames while their files are still open. No sample waits for this:
 * a frame is known by its address.
 */
#pragma once

#include "collector/modules/cache.h"

struct naming {
	struct module_cache *cache;
	uint64_t last_round;
	bool is_requested;
};

PART naming_init(struct naming *naming, struct module_cache *cache);

/* Someone is waiting for names, so the next poll starts every job that it can. */
static inline void naming_request(struct naming *naming)
{
	naming->is_requested = true;
}

/* Whether naming has been tried for all frames below `frame_count`. Stuck files do not count. */
bool naming_is_done(const struct naming *naming, size_t frame_count);
