/* The JVM's code cache: its heaps, and which CodeBlob holds an address. */
#pragma once

#include "runtime/hotspot/vm_structs.h"

#define CODE_HEAPS_MAX 8

struct code_heaps {
	uint64_t start, end; /* of all of them; zeros if there is none yet */
	bool is_tight;	     /* they are small, or one has been nearly full */
	size_t count;
	struct code_heap {
		uint64_t start, committed, segmap;
		uint8_t log2_segment;
	} items[CODE_HEAPS_MAX];
};

void code_heaps_read(struct code_heaps *heaps, const struct vm *vm);
/* The address of the CodeBlob whose block is in use and holds `pc`, or 0. */
uint64_t code_heaps_find(const struct code_heaps *heaps, const struct vm *vm, uint64_t pc);

static inline bool code_heaps_span(const struct code_heaps *heaps, uint64_t address)
{
	return address - heaps->start < heaps->end - heaps->start;
}
