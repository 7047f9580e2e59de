/*
 * The library that is preloaded into a command for `-e alloc` and `-e heap`. It passes each call on
 * to the program's own allocator, chooses blocks by bytes, and calls an empty function for those,
 * on which the collector has set a probe.
 *
 * One file serves glibc and musl, so it is linked with neither, and uses only what both export.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "preload/settings.h"
#include "shared/memory.h"

#define EXPORTED __attribute__((visibility("default")))
/* A reference that is NULL where nothing defines it. */
#define IF_PRESENT __attribute__((weak, visibility("default")))
#define SLOW_PATH __attribute__((noinline, cold))

#pragma GCC visibility push(hidden)

extern const volatile struct preload_settings settings;

/* Returns the definition that the program would use without this library, or NULL. */
void *find_next(const char *name);

/* ---- Choosing blocks ---- */

extern __thread struct thinning thinning __attribute__((tls_model("initial-exec")));

/* Counts a block. If this returns false, the block must go to sample_block() instead. */
static inline bool skips_block(size_t size)
{
	if (__builtin_expect(size >= settings.mean || (int64_t)size >= thinning.to_point, 0))
		return false;
	thinning.to_point -= (int64_t)size;
	return true;
}

/* Until resume_counting(), the calls that an allocator makes to itself are not counted. */
static inline int64_t pause_counting(void)
{
	int64_t to_point = thinning.to_point;

	thinning.to_point = INT64_MAX;
	return to_point;
}

static inline void resume_counting(int64_t to_point)
{
	thinning.to_point = to_point;
}

/* Counts a block that has been allocated, and may sample it. Returns it. NULL is allowed. */
void *sample_block(void *block, size_t size);

/* ---- Following them ---- */

#define BUCKETS (1 << 16)

/* How many of the followed blocks lie in each bucket. */
extern uint8_t bucket_loads[BUCKETS];

/* Neighbours have neighbouring buckets, so that a run of frees stays in the CPU's cache. */
static inline size_t bucket_of(const void *block)
{
	uintptr_t address = (uintptr_t)block;

	return ((address >> 4) + (address >> 20) * 40503) % BUCKETS;
}

static inline bool may_be_followed(const void *block)
{
	return __builtin_expect(__atomic_load_n(&bucket_loads[bucket_of(block)], __ATOMIC_RELAXED),
				0);
}

/* Reports the block's end if it is being followed. Call it before the allocator takes it back. */
void release_block(const void *block);

/* Whether this is the `python` command, and it has begun to free everything in order to exit. */
bool python_is_exiting(void);

#pragma GCC visibility pop
