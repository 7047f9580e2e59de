#include "base/hash.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <xxhash.h>

#define SMALLEST_PAGE_BYTES 4096

uint64_t hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}

void *hash_slots_create(size_t capacity, size_t slot_size)
{
	char *slots = calloc(capacity, slot_size);

	/* A fresh page would fault twice: at the first read, and again at the first write. */
	for (size_t at = 0; slots && at < capacity * slot_size; at += SMALLEST_PAGE_BYTES)
		((volatile char *)slots)[at] = 0;
	return slots;
}

static void place(struct hash_index *index, struct index_slot slot)
{
	size_t mask = index->capacity - 1, at = hash_home(slot.hash, index->slots, index->capacity);

	while (index->slots[at].position_plus_one)
		at = (at + 1) & mask;
	index->slots[at] = slot;
	index->count++;
}

static int grow(struct hash_index *index)
{
	struct hash_index larger = {.capacity = index->capacity ? index->capacity * 2 : 16};

	larger.slots = hash_slots_create(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return -ENOMEM;
	for (size_t i = 0; i < index->capacity; i++) {
		if (index->slots[i].position_plus_one)
			place(&larger, index->slots[i]);
	}
	free(index->slots);
	*index = larger;
	return 0;
}

int index_add(struct hash_index *index, uint64_t hash, size_t position)
{
	if (position >= INT_MAX || (index->count * 3 >= index->capacity * 2 && grow(index)))
		return -ENOMEM;
	place(index, (struct index_slot){(uint32_t)hash, (uint32_t)position + 1});
	return 0;
}

void index_deinit(struct hash_index *index)
{
	free(index->slots);
	*index = (struct hash_index){0};
}
