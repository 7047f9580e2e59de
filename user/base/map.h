/* A hash table from 64-bit keys to pointers that are never NULL. A zeroed one is empty. */
#pragma once

#include "base/hash.h"

struct map_entry {
	uint64_t key;
	void *value;
};

struct map {
	struct map_entry *entries;
	size_t capacity, count;
};

static inline size_t map_home(const struct map *map, uint64_t key)
{
	return hash_home(hash_u64(key), map->entries, map->capacity);
}

/* The key's entry, or the free one where it would go. The map must have a capacity. */
static inline struct map_entry *map_slot(const struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1, at = map_home(map, key);

	while (map->entries[at].value && map->entries[at].key != key)
		at = (at + 1) & mask;
	return &map->entries[at];
}

static inline void *map_get(const struct map *map, uint64_t key)
{
	return map->capacity ? map_slot(map, key)->value : NULL;
}

/* Replacing a key's value never fails. */
int map_put(struct map *map, uint64_t key, void *value);
/* Returns the value that was removed, or NULL. */
void *map_remove(struct map *map, uint64_t key);
/* Removes the entries for which `drop` returns true. It may be asked twice about one it keeps. */
void map_remove_if(struct map *map, bool (*drop)(void *value, void *context), void *context);
void map_deinit(struct map *map);

/* The map must not change meanwhile. NOLINTBEGIN(bugprone-macro-parentheses) */
#define map_for_each(entry, map)                                                                   \
	for (struct map_entry *entry = (map)->entries;                                             \
	     entry && entry < (map)->entries + (map)->capacity; entry++)                           \
		if (entry->value)
/* NOLINTEND(bugprone-macro-parentheses) */
