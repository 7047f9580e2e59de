/*
 * Samples a block, and follows it to its free. The table of blocks is the truth about which of them
 * are held: after a free's record is lost, user space checks its own list against it.
 */
#pragma once

#include "sampler/sampler.bpf.h"

/* The value is the block's id. User space removes the blocks of processes that have ended. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct block_key);
	__type(value, __u64);
} blocks SEC(".maps");

static __always_inline struct block_key key_of_block(__u64 address)
{
	const struct tracked_space *space = find_space(FIELD(current_task(), mm));

	return (struct block_key){space ? space->id : 0, address};
}

/* Returns whether the block was being followed. */
static __noinline bool release_block(__u64 address)
{
	struct free_metadata record = {.header = {.kind = METADATA_FREE, .size = sizeof(record)}};
	struct block_key key;
	bool is_filling;

	if (!settings.memory.has_heap || !address || !shared.sampling)
		return false;
	key = key_of_block(address);
	if (!bpf_map_lookup_elem(&blocks, &key) || bpf_map_delete_elem(&blocks, &key))
		return false;
	record.header.time = bpf_ktime_get_ns();
	record.header.space = key.space;
	record.address = address;
	is_filling = bpf_ringbuf_query(&metadata, BPF_RB_AVAIL_DATA) >= settings.wake_bytes;
	if (!write_metadata(&record, sizeof(record), is_filling))
		atomic_add(&shared.lost_frees, 1);
	return true;
}

/* An allocator has handed out this address. If a block is still there, no probe saw its free. */
static __always_inline void reuse_address(__u64 address)
{
	if (release_block(address))
		atomic_add(&shared.lost_frees, 1);
}

static __always_inline bool follow_block(const struct sampled_block *block)
{
	struct block_key key = key_of_block(block->address);

	if (block->address == BLOCK_NO_ROOM || !key.space)
		return false;
	reuse_address(block->address);
	return !bpf_map_update_elem(&blocks, &key, &block->id, BPF_ANY);
}

static __noinline int sample_block_for(void *context, const struct sampled_block *block,
				       __u64 event, __u32 flags)
{
	struct claim claim;

	if (!begin_sample(&claim, context, event, flags))
		return 0;
	describe_sample(&claim.sampling.scratch->record, current_task(), true);
	claim.sampling.scratch->record.block = *block;
	walk_interpreters(&claim.sampling, &kprobe_walks);
	finish_sample(&claim);
	return 0;
}

/* Takes a sample for each of the two events, so that each has its own ledger. */
static __always_inline void sample_block(void *context, struct sampled_block *block, __u32 flags)
{
	bool for_heap = settings.memory.has_heap && block->address != BLOCK_NOT_WANTED;

	if (!shared.sampling || !is_target(current_task()))
		return;
	block->id = bpf_ktime_get_ns();
	if (for_heap && !follow_block(block)) {
		atomic_add(&shared.unfollowed_blocks, 1);
		for_heap = false;
	}
	if (for_heap)
		sample_block_for(context, block, settings.memory.heap_event, flags | SAMPLE_BLOCK);
	if (settings.memory.has_alloc)
		sample_block_for(context, block, settings.memory.alloc_event, flags | SAMPLE_BLOCK);
}
