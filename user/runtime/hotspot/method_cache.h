/*
 * The methods that compiled code refers to, so that all blobs share one copy of each.
 *
 * An unloaded class stays readable until another takes its place, and no counter tells when that
 * happens. So a method is trusted only for the reading in which it was read.
 */
#pragma once

#include "base/map.h"
#include "runtime/hotspot/methods.h"

/* A zeroed one is empty. */
struct method_cache {
	struct map by_address;
	uint64_t turn; /* each reading has its own */
};

/* NULL if no whole Method lies there. Whoever keeps the result must take a share of it. */
struct java_method *method_cache_find(struct method_cache *cache, struct vm *vm, uint64_t address);
/* Drops the methods that nothing else has a share of. Returns the bytes of the rest. */
size_t method_cache_prune(struct method_cache *cache);
void method_cache_deinit(struct method_cache *cache);
