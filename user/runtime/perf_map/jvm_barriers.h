/*
 * A JVM resumes a virtual thread by copying only its innermost frames back from the heap. The last
 * of those returns to a stub, the return barrier, which fetches more. A stack that passes through
 * the barrier therefore lacks frames, however sound its frame pointers are.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JVM_BARRIERS_MAX 8
#define JVM_CODE_RANGES_MAX 32

/* A process's executable mappings that no file backs. */
struct jvm_code {
	size_t count;
	struct jvm_code_range {
		uint64_t start, end;
	} ranges[JVM_CODE_RANGES_MAX];
};

struct jvm_barriers {
	bool are_known; /* the search is over; a JVM without virtual threads has none */
	size_t count;
	uint64_t addresses[JVM_BARRIERS_MAX];
};

/* Searches the process's code by its instructions. `proc` is its directory. It may block. */
void jvm_find_barriers(int proc, const struct jvm_code *code, struct jvm_barriers *barriers);

static inline bool jvm_is_barrier(const struct jvm_barriers *barriers, uint64_t address)
{
	for (size_t i = 0; i < barriers->count; i++) {
		if (barriers->addresses[i] == address)
			return true;
	}
	return false;
}
