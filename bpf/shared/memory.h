/* What the BPF programs, the preloaded library and the collector share to sample allocations. */
#pragma once

#include "shared/thinning.h"

/* The most sampled blocks that are followed to their frees at one time. */
#define FOLLOWED_BLOCKS_MAX (1U << 18)

/* In place of a sampled block's address. */
#define BLOCK_NOT_WANTED 0 /* it is no part of the heap's profile */
#define BLOCK_NO_ROOM 1	   /* it could not be followed, which is a loss */

struct memory_settings {
	__u64 mean; /* bytes from one sample to the next */
	__u8 has_alloc, alloc_event;
	__u8 has_heap, heap_event;
};

struct block_key {
	__u64 space, address;
};

struct sampled_block {
	__u64 id; /* tells it from other blocks that have had its address */
	__u64 address;
	__u64 bytes;	    /* that it stands for */
	__u64 poisson_mean; /* unless 0, a runtime chose it with this mean: `bytes` is its size */
};

/*
 * Returns the bytes that a block stands for, or 0 if it is not sampled. A block of at least `mean`
 * bytes stands for itself. Smaller ones are laid end to end, each stretch of `mean` bytes gets one
 * random point, and a block weighs `mean` for each point that it holds. Every byte is as likely to
 * be a point as any other, so a block's expected weight is its size.
 */
static inline __attribute__((always_inline)) __u64 block_weight(struct thinning *thinning,
								__u64 size, __u64 mean, __u64 seed)
{
	if (size >= mean)
		return size;
	if (!thinning_passes_point(thinning, size, mean, seed))
		return 0;
	/* It can reach into two stretches, but no more. */
	return thinning_passes_point(thinning, 0, mean, seed + 1) ? 2 * mean : mean;
}
