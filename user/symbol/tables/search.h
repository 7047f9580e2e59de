/* Binary search in a sorted vector. */
#pragma once

#include "base/vec.h"

/* How many items have a `field` of at most `key`. NOLINTBEGIN(bugprone-macro-parentheses) */
#define vec_count_up_to(vec, field, key)                                                           \
	({                                                                                         \
		size_t low_ = 0, high_ = (vec)->count;                                             \
		while (low_ < high_) {                                                             \
			size_t middle_ = (low_ + high_) / 2;                                       \
			if ((vec)->items[middle_].field <= (key))                                  \
				low_ = middle_ + 1;                                                \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
		low_;                                                                              \
	})
/* NOLINTEND(bugprone-macro-parentheses) */
