/*
 * Looks addresses up in a maple tree of VMAs, by hand: the kernel's helpers need the mmap lock,
 * which the mapping hook finds held. The layout is no stable interface, so user space checks it.
 */
#pragma once

#include "common/state.bpf.h"

#define MAPLE_DEPTH_MAX 12
#define MAPLE_PIVOTS_MAX 15
#define MAPLE_NODE_MASK 255ULL
#define MAPLE_TYPE_SHIFT 3

enum maple_node_type {
	MAPLE_LEAF = 1,
	MAPLE_RANGE = 2,
	MAPLE_ALLOCATION_RANGE = 3,
};

/* What a slot holds, and the last address that it covers. */
struct maple_entry {
	__u64 value, last;
};

/* Replaces the node in `entry` by its slot for `address`. Returns the node's type, or 0. */
__noinline int maple_descend(struct maple_entry *entry, __u64 address)
{
	__u64 pivots[MAPLE_PIVOTS_MAX], node, slots, slot, count;
	int type;

	if (!entry)
		return 0;
	node = entry->value & ~MAPLE_NODE_MASK;
	type = (int)(entry->value >> MAPLE_TYPE_SHIFT & 0xf);
	if (type == MAPLE_ALLOCATION_RANGE)
		slots = bpf_core_field_offset(struct maple_arange_64, slot);
	else if (type == MAPLE_LEAF || type == MAPLE_RANGE)
		slots = bpf_core_field_offset(struct maple_range_64, slot);
	else
		return 0;
	/* The pivots lie between the parent pointer and the slots. */
	count = slots / 8 - 1;
	if (bpf_probe_read_kernel(pivots, sizeof(pivots), (void *)node + 8))
		return 0;
	for (slot = 0; slot < MAPLE_PIVOTS_MAX && slot < count; slot++) {
		if (pivots[slot] >= address) {
			entry->last = pivots[slot];
			break;
		}
		if (slot && !pivots[slot])
			break;
	}
	if (bpf_probe_read_kernel(&entry->value, 8, (void *)node + slots + 8 * slot))
		return 0;
	return type;
}

/* The VMA at `address`, or 0 for a gap. False if the tree could not be followed. */
static __always_inline bool maple_find(const struct mm_struct *mm, __u64 address,
				       struct maple_entry *entry)
{
	if (!bpf_core_field_exists(mm->mm_mt))
		return false;
	*entry = (struct maple_entry){(__u64)BPF_CORE_READ(mm, mm_mt.ma_root), ~0ULL};
	for (int depth = 0; depth < MAPLE_DEPTH_MAX; depth++) {
		int type = maple_descend(entry, address);

		if (type == MAPLE_LEAF)
			return true;
		if (!type)
			break;
	}
	return false;
}
