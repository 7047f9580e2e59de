/*
 * A direct-mapped cache of the sites that were used last. Each entry holds the frame and a copy of
 * the unwind rule in one cache line. Each step of a walk depends on the one before, so a walk's
 * time is mostly that of its memory loads.
 */
#pragma once

#include "base/hash.h"
#include "unwind/rule.h"

#define HOT_SITES 8192

struct hot_site {
	uint64_t key;	     /* the site's key within its binary; see site_key() */
	uint64_t generation; /* of that binary's frames; never 0, and never used twice */
	uint32_t frame;
	_Alignas(struct unwind_rule) uint8_t rule[sizeof(struct unwind_rule)];
} __attribute__((aligned(64)));

/* Where the site would be, in an array of HOT_SITES. */
static inline struct hot_site *hot_site_for(struct hot_site *sites, uint64_t generation,
					    uint64_t key)
{
	return &sites[hash_u64(key + (generation << 40)) % HOT_SITES];
}
