/* Interning: keeping each distinct item once in a vector, with a hash index that finds it. */
#pragma once

#include "base/hash.h"
#include "base/vec.h"

/* Appends `item` and indexes it, or does neither. Returns its position, or -ENOMEM. */
#define vec_push_indexed(vec, index, hash, item)                                                   \
	(vec_reserve(vec, 1) || index_add(index, hash, (vec)->count)                               \
		 ? -ENOMEM                                                                         \
		 : ((vec)->items[(vec)->count] = (item), (int)(vec)->count++))

/* The position of the item that has the same bytes as `wanted`, or -ENOENT. */
static inline int index_find_bytes(const struct hash_index *index, uint64_t hash, const void *items,
				   const void *wanted, size_t size)
{
	struct index_probe probe = index_probe(index, hash);
	uint32_t at;

	while (index_next(&probe, &at)) {
		if (memcmp((const char *)items + at * size, wanted, size) == 0)
			return (int)at;
	}
	return -ENOENT;
}

/* Returns the position of `*item`, which it appends if need be, or -ENOMEM. It has no padding. */
#define vec_intern(vec, index, item)                                                               \
	({                                                                                         \
		uint64_t hash_ = hash_bytes(item, sizeof(*(item)));                                \
		int found_ = index_find_bytes(index, hash_, (vec)->items, item, sizeof(*(item)));  \
		found_ >= 0 ? found_ : vec_push_indexed(vec, index, hash_, *(item));               \
	})
