/* Prefetches memory that is about to be read in an order that the CPU cannot predict. */
#pragma once

#include <stddef.h>

#include "base/map.h"

#define CACHE_LINE 64

static inline void prefetch_bytes(const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += CACHE_LINE)
		__builtin_prefetch((const char *)bytes + at);
}

/* A non-temporal prefetch, for data that is read once and should not evict other data. */
static inline void prefetch_once(const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += CACHE_LINE)
		__builtin_prefetch((const char *)bytes + at, 0, 0);
}

static inline void map_prefetch(const struct map *map, uint64_t key)
{
	if (map->capacity)
		__builtin_prefetch(&map->entries[map_home(map, key)]);
}
