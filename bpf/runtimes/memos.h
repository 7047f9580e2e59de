/*
 * Remembers what a frame came to, for a runtime that can tell cheaply and for certain that it has
 * met the frame before. Each read of the process is costly, and naming a frame takes many.
 */
#pragma once

#include "runtimes/walk.h"

struct frame_memo {
	__u64 function;
	__s64 position;
	__u64 check; /* covers the other two, which another CPU may be writing */
};

#ifdef __bpf__

#define FRAME_MEMOS (1 << 13)

/* It is direct-mapped, since an NMI cannot take a hash map's lock. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, FRAME_MEMOS);
	__type(key, __u32);
	__type(value, struct frame_memo);
} frame_memos SEC(".maps");

static __always_inline struct frame_memo *memo_slot(__u64 stamp)
{
	__u32 index = (stamp >> 32) % FRAME_MEMOS;

	return bpf_map_lookup_elem(&frame_memos, &index);
}

#else

/* In user space, whole pages are cached. */
static __always_inline struct frame_memo *memo_slot(__u64 stamp)
{
	(void)stamp;
	return NULL;
}

#endif

/* A memo holds for one address space and cgroup, and until its function must be sent again. */
static __always_inline __u64 memo_stamp(const struct interpreter_walk *walk, __u64 identity)
{
	__u64 cgroup = mix(mix(identity, walk->function.cgroup), walk->function.label_cgroup);

	return mix(mix(cgroup, interpreter_key(walk->space, walk->interpreter.runtime)),
		   walk->function.header.time >> FUNCTION_EPOCH_SHIFT);
}

static __always_inline bool recall_frame(const struct interpreter_walk *walk, __u64 identity,
					 struct frame_memo *memo)
{
	__u64 stamp = memo_stamp(walk, identity);
	const volatile struct frame_memo *slot = memo_slot(stamp);

	if (!slot)
		return false;
	*memo = (struct frame_memo){slot->function, slot->position, slot->check};
	return memo->check == mix(mix(stamp, memo->function), memo->position);
}

/* Only for a function that user space has been sent. */
static __always_inline void remember_frame(const struct interpreter_walk *walk, __u64 identity,
					   __u64 function, __s64 position)
{
	__u64 stamp = memo_stamp(walk, identity);
	struct frame_memo *slot = memo_slot(stamp);

	if (slot)
		*slot = (struct frame_memo){function, position,
					    mix(mix(stamp, function), position)};
}
