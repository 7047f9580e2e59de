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

/* By interpreter_key(). User space removes those that end. */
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

static __always_inline const struct interpreter *find_interpreter(__u64 space, __u32 kind)
{
	__u64 key = interpreter_key(space, kind);

	return bpf_map_lookup_elem(&interpreters, &key);
}

static __always_inline void add_interpreter(__u64 space, const struct interpreter *interpreter)
{
	__u64 key = interpreter_key(space, interpreter->runtime);

	bpf_map_update_elem(&interpreters, &key, interpreter, BPF_NOEXIST);
}

static __noinline __attribute__((unused)) void
attach_interpreter(const struct mapping_metadata *mapping)
{
	struct interpreter_file file = {mapping->inode, mapping->file_size, mapping->modified_ns,
					mapping->offset, mapping->device};
	const struct interpreter *known;
	struct interpreter mapped;

	if (!shared.has_interpreters || mapping->end - mapping->start < INTERPRETER_BYTES_MIN)
		return;
	known = bpf_map_lookup_elem(&interpreter_files, &file);
	if (!known)
		return;
	mapped = *known;
	mapped.base = mapping->start;
	add_interpreter(mapping->header.space, &mapped);
}

static __always_inline void inherit_interpreters(__u64 parent_space, __u64 space)
{
	if (!shared.has_interpreters || !space || space == parent_space)
		return;
	for (__u32 kind = 0; kind < RUNTIME_KINDS; kind++) {
		const struct interpreter *inherited = find_interpreter(parent_space, kind);

		if (inherited)
			add_interpreter(space, inherited);
	}
}

static __always_inline void forget_interpreters(__u64 space)
{
	for (__u32 kind = 0; shared.has_interpreters && kind < RUNTIME_KINDS; kind++) {
		__u64 key = interpreter_key(space, kind);

		bpf_map_delete_elem(&interpreters, &key);
	}
}
