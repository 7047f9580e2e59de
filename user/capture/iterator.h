/* Runs a BPF iterator to its end. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

typedef VEC(uint8_t) iterator_output;

int iterator_run(int link, iterator_output *output);

static inline struct cursor iterator_cursor(const iterator_output *output)
{
	return cursor_over(output->items, output->count);
}
