/*
 * Which address spaces hold an interpreter. User space recognises each file once. From then on
 * the hooks attach it themselves, so that a process has it before its first instruction.
 */
#pragma once

#include "common/state.bpf.h"
#include "runtimes/walk_state.h"

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 10);
	__type(key, struct interpreter_file);
	__type(value, struct interpreter);
} interpreter_files SEC(".maps");

/* By the interpreter_key() of a slot. User space removes those that end. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 13);
	__type(key, __u64);
	__type(value, struct interpreter);
} interpreters SEC(".maps");

/* One for each lane. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct interpreter_walk));
} interpreter_walks SEC(".maps");

static __always_inline const struct interpreter *find_interpreter(__u64 space, __u32 slot)
{
	__u64 key = interpreter_key(space, slot);

	return bpf_map_lookup_elem(&interpreters, &key);
}

static __always_inline void add_interpreter(__u64 space, __u32 slot,
					    const struct interpreter *interpreter)
{
	__u64 key = interpreter_key(space, slot);

	bpf_map_update_elem(&interpreters, &key, interpreter, BPF_NOEXIST);
}

/* Returns whether the parent has that slot. */
static __always_inline bool inherit_slot(__u64 parent_space, __u64 space, __u32 slot)
{
	const struct interpreter *inherited = find_interpreter(parent_space, slot);

	if (inherited)
		add_interpreter(space, slot, inherited);
	return inherited;
}

static __always_inline void inherit_interpreters(__u64 parent_space, __u64 space)
{
	if (!space || space == parent_space)
		return;
	if (shared.has_label_sources)
		inherit_slot(parent_space, space, LABELS_SLOT);
	for (__u32 slot = 0; shared.has_interpreters && slot < INTERPRETER_SLOTS; slot++) {
		if (!inherit_slot(parent_space, space, slot))
			return;
	}
}

static __always_inline void forget_interpreters(__u64 space)
{
	for (__u32 slot = 0;
	     (shared.has_interpreters | shared.has_label_sources) && slot <= LABELS_SLOT; slot++) {
		__u64 key = interpreter_key(space, slot);

		bpf_map_delete_elem(&interpreters, &key);
	}
}
