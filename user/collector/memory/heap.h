/*
 * Follows the sampled blocks of `-e heap` to their frees, and marks them in the profile.
 *
 * A process that ends frees everything. But what it held is also the answer that the user wants of
 * a command, or of a victim of the OOM killer. So its blocks stay until it is clear that the run
 * has gone on without it, and are then marked as freed when it ended.
 */
#pragma once

#include "base/map.h"
#include "capture/bpf/memory_hooks.h"
#include "collector/context/context.h"
#include "process/spaces.h"

struct held_block;

struct heaps {
	struct context *context;
	const struct spaces *spaces;
	const struct capture_targets *targets;
	const struct memory_hooks *hooks; /* NULL unless an event is `heap` */
	struct map by_space;
	uint64_t allocated; /* bytes so far */
	/* Some frees between these times may have been lost. */
	uint64_t doubted_from, doubted_until;
	bool needs_audit;
	uint64_t last_audit, last_sweep, last_swept_space;
};

PART heaps_init(struct heaps *heaps, struct context *context, const struct spaces *spaces,
		const struct capture_targets *targets);

/* The bytes that a sample of a block stands for. */
uint64_t block_bytes(const struct sampled_block *block);

/* Takes any sample. If this returns a block, the sample's walk must end in heaps_resolve(). */
struct held_block *heaps_begin(struct heaps *heaps, const struct record *record);
/* Adds the block to the profile, unless `sample` is NULL. Returns 0 or -ENOMEM. */
int heaps_resolve(struct heaps *heaps, struct held_block *block,
		  const struct profile_sample *sample);
