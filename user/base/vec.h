/* Typed vectors. A zeroed one is empty. Calls that allocate return 0 or -ENOMEM. */
#pragma once

#include <errno.h>

#include "base/util.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		typeof(type) *items;                                                               \
		size_t count, capacity;                                                            \
	}

/* Returns the enlarged array, or NULL with `items` and `capacity` untouched. */
void *vec_grow(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size);

/* Makes room for `extra` more items. */
#define vec_reserve(vec, extra)                                                                    \
	({                                                                                         \
		typeof(vec) reserved_ = (vec);                                                     \
		size_t extra_ = (extra), room_ = reserved_->capacity;                              \
		void *items_ = reserved_->items;                                                   \
		if (!items_ || extra_ > room_ - reserved_->count)                                  \
			items_ = vec_grow(items_, &room_, reserved_->count, extra_,                \
					  sizeof(*reserved_->items));                              \
		if (items_) {                                                                      \
			reserved_->items = items_;                                                 \
			reserved_->capacity = room_;                                               \
		}                                                                                  \
		items_ ? 0 : -ENOMEM;                                                              \
	})

#define vec_push(vec, ...)                                                                         \
	({                                                                                         \
		typeof(vec) pushed_ = (vec);                                                       \
		typeof(*pushed_->items) item_ = (__VA_ARGS__);                                     \
		int push_error_ = vec_reserve(pushed_, 1);                                         \
		if (!push_error_)                                                                  \
			pushed_->items[pushed_->count++] = item_;                                  \
		push_error_;                                                                       \
	})

/* `source` must not point into the vector. */
#define vec_append(vec, source, length)                                                            \
	({                                                                                         \
		typeof(vec) appended_ = (vec);                                                     \
		size_t length_ = (length);                                                         \
		int append_error_ = vec_reserve(appended_, length_);                               \
		if (!append_error_ && length_) {                                                   \
			memcpy(appended_->items + appended_->count, source,                        \
			       length_ * sizeof(*appended_->items));                               \
			appended_->count += length_;                                               \
		}                                                                                  \
		append_error_;                                                                     \
	})

/* NULL if it is empty. */
#define vec_last(vec) ((vec)->count ? &(vec)->items[(vec)->count - 1] : NULL)

#define vec_sort(vec, compare)                                                                     \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare)      \
			  : (void)0)

/* A scope guard for a vector, whose first member is its array: `AUTO_VEC VEC(int) ids = {0}`. */
#define AUTO_VEC AUTO_FREE

#define vec_free(vec) (free((vec)->items), (void)memset(vec, 0, sizeof(*(vec))))

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* A binary search: how many items of a vector sorted by `field` have one of at most `key`. */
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

/* `item` is a name to declare. */
#define vec_for_each(item, vec)                                                                    \
	for (typeof(*(vec)->items) *item = (vec)->items;                                           \
	     item && item < (vec)->items + (vec)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */
