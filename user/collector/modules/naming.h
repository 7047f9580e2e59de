/*
 * Names the profile's new frames while their files are still open. No sample waits for this:
 * a frame is known by its address.
 */
#pragma once

#include "collector/modules/cache.h"

struct naming {
	struct module_cache *cache;
	const char *const *debug_dirs; /* ends with NULL; may be NULL */
	bool no_dwarf;
	uint64_t last_round;
};

void naming_init(struct naming *naming, struct module_cache *cache, const char *const *debug_dirs,
		 bool no_dwarf);
/* Starts the jobs that are due: all that can be, if `urgent`. */
void naming_poll(struct naming *naming, bool urgent);
/* Whether the frames below `frame_count` have had their turn, leaving stuck files aside. */
bool naming_is_done(const struct naming *naming, size_t frame_count);
