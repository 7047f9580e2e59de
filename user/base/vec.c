#include "base/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size)
{
	size_t wanted;

	if (__builtin_add_overflow(count, extra, &wanted))
		return NULL;
	wanted = MAX(wanted, *capacity + *capacity / 2 + 4);
	items = reallocarray(items, wanted, item_size);
	if (items)
		*capacity = wanted;
	return items;
}
