#include "base/map.h"

#include <errno.h>
#include <stdlib.h>

#include "base/assert.h"

static int grow(struct map *map)
{
	struct map larger = {.capacity = map->capacity ? map->capacity * 2 : 8,
			     .count = map->count};

	larger.entries = hash_slots_create(larger.capacity, sizeof(*larger.entries));
	if (!larger.entries)
		return -ENOMEM;
	map_for_each(entry, map)
		*map_slot(&larger, entry->key) = *entry;
	free(map->entries);
	*map = larger;
	return 0;
}

int map_put(struct map *map, uint64_t key, void *value)
{
	ASSERT(value);
	if (!map_get(map, key)) {
		if (map->count * 3 >= map->capacity * 2 && grow(map))
			return -ENOMEM;
		map->count++;
	}
	*map_slot(map, key) = (struct map_entry){key, value};
	return 0;
}

/* Moves later entries of the same run back, so that no search stops at the hole. */
static void remove_at(struct map *map, size_t hole)
{
	size_t mask = map->capacity - 1;

	for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
		size_t home = map_home(map, map->entries[at].key);

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].value = NULL;
	map->count--;
}

void *map_remove(struct map *map, uint64_t key)
{
	void *value = map_get(map, key);

	if (value)
		remove_at(map, map_slot(map, key) - map->entries);
	return value;
}

void map_remove_if(struct map *map, bool (*drop)(void *value, void *context), void *context)
{
	for (size_t at = 0; at < map->capacity; at++) {
		while (map->entries[at].value && drop(map->entries[at].value, context))
			remove_at(map, at);
	}
}

void map_deinit(struct map *map)
{
	free(map->entries);
	*map = (struct map){0};
}
