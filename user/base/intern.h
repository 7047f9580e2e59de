/* Interning: keeping each distinct item once in a vector, with a hash index that finds it. */
#pragma once

#include "base/hash.h"
#include "base/vec.h"

/* Appends `item` and indexes it, or does neither. Returns its position, or -ENOMEM. */
#define vec_push_indexed(vec, index, hash, item)                                                   \
	(vec_reserve(vec, 1) || index_add(index, hash, (vec)->count)                               \
		 ? -ENOMEM                                                                         \
		 : ((vec)->items[(vec)->count] = (item), (int)(vec)->count++))

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/*
 * The position of an item with this hash for which `matches` holds, or -ENOENT. `item` is a name to
 * declare, by which `matches` refers to each candidate.
 */
#define vec_find(item, vec, index, hash, matches)                                                  \
	({                                                                                         \
		struct index_probe probe_ = index_probe(index, hash);                              \
		int position_ = -ENOENT;                                                           \
		for (uint32_t at_; position_ < 0 && (vec)->items && index_next(&probe_, &at_);) {  \
			const typeof(*(vec)->items) *item = &(vec)->items[at_];                    \
			position_ = (matches) ? (int)at_ : -ENOENT;                                \
		}                                                                                  \
		position_;                                                                         \
	})
/* NOLINTEND(bugprone-macro-parentheses) */

/* Returns the position of `*item`, which it appends if need be, or -ENOMEM. It has no padding. */
#define vec_intern(vec, index, item)                                                               \
	({                                                                                         \
		uint64_t hash_ = hash_bytes(item, sizeof(*(item)));                                \
		int found_ = vec_find(known_, vec, index, hash_,                                   \
				      memcmp(known_, item, sizeof(*(item))) == 0);                 \
		found_ >= 0 ? found_ : vec_push_indexed(vec, index, hash_, *(item));               \
	})
