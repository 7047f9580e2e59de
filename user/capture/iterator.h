/* Runs a BPF iterator to its end. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

/* A zeroed one is empty. */
struct iterator_output {
	VEC(uint8_t) bytes;
};

int iterator_run(int link, struct iterator_output *output);
void iterator_output_deinit(struct iterator_output *output);

static inline struct cursor iterator_cursor(const struct iterator_output *output)
{
	return cursor_over(output->bytes.items, output->bytes.count);
}
