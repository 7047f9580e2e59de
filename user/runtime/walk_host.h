/* Stands in for what a walk gets from BPF, where it is compiled for user space. */
#pragma once

#include <stdbool.h>

#include "base/util.h"
#include "runtimes/walk_state.h"

#undef __always_inline
#define __always_inline inline
#define VERIFIED_ALONE static
#define SPLIT_LOOP(step, kind)
#define bpf_loop(count, body, context, flags)                                                      \
	for (uint32_t step = 0; step < (count); step++) {                                          \
		if (body(step, context))                                                           \
			break;                                                                     \
	}

/* A function, since BPF's evaluates its arguments only once too. */
static inline uint64_t at_most(uint64_t value, uint64_t limit)
{
	return MIN(value, limit);
}
