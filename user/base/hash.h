/* Hash functions, and an index that finds items of a vector by their hash. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

uint64_t hash_bytes(const void *bytes, size_t size);

static inline uint64_t hash_u64(uint64_t value)
{
	unsigned __int128 product =
		(unsigned __int128)(value ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
	return hash_u64(hash_u64(first) + second);
}

/* In a table with no more slots than this, even keys that all collide cost little. */
#define UNSALTED_CAPACITY_MAX 4096

/*
 * Returns the first slot to probe, in a table whose capacity is a power of two. A crafted file
 * could list keys that all collide, so a large table salts the hash with its own address.
 */
static inline size_t hash_home(uint64_t hash, const void *slots, size_t capacity)
{
	if (capacity > UNSALTED_CAPACITY_MAX)
		hash = hash_u64(hash + (uintptr_t)slots);
	return hash & (capacity - 1);
}

/* Like calloc(), for a table whose slots will be read before they are written. */
void *hash_slots_create(size_t capacity, size_t slot_size);

/*
 * A zeroed index is empty. It holds positions only; the caller compares the items:
 *
 *	struct index_probe probe = index_probe(&index, hash);
 *	while (index_next(&probe, &position))
 *		if (equal(&items[position], wanted))
 *			return position;
 */
struct hash_index {
	struct index_slot {
		uint32_t hash;
		uint32_t position_plus_one;
	} * slots;
	size_t capacity, count;
};

struct index_probe {
	const struct hash_index *index;
	uint32_t hash;
	size_t at;
};

static inline struct index_probe index_probe(const struct hash_index *index, uint64_t hash)
{
	return (struct index_probe){index, (uint32_t)hash,
				    hash_home((uint32_t)hash, index->slots, index->capacity)};
}

static inline bool index_next(struct index_probe *probe, uint32_t *position)
{
	const struct hash_index *index = probe->index;

	while (index->capacity) {
		const struct index_slot *slot = &index->slots[probe->at++ & (index->capacity - 1)];

		if (!slot->position_plus_one)
			break;
		if (slot->hash == probe->hash) {
			*position = slot->position_plus_one - 1;
			return true;
		}
	}
	return false;
}

/* Fails with -ENOMEM, also for a position that would not fit an int. */
int index_add(struct hash_index *index, uint64_t hash, size_t position);
void index_deinit(struct hash_index *index);
