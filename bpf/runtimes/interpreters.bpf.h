/*
 * Which address spaces hold an interpreter. User space recognises each file once. From then on
 * the hooks attach it themselves, so that a process has it before its first instruction.
 */
#pragma once

#include "common/state.bpf.h"
#include "shared/interpreter.h"

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 10);
	__type(key, struct interpreter_file);
	__type(value, struct interpreter);
} interpreter_files SEC(".maps");

/* By the id of the address space. User space removes those that end. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 13);
	__type(key, __u64);
	__type(value, struct interpreter);
} interpreters SEC(".maps");

static __always_inline const struct interpreter *find_interpreter(__u64 space)
{
	return shared.has_interpreters ? bpf_map_lookup_elem(&interpreters, &space) : NULL;
}

static __noinline void attach_interpreter(const struct mapping_metadata *mapping)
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
	bpf_map_update_elem(&interpreters, &mapping->header.space, &mapped, BPF_NOEXIST);
}

static __always_inline void inherit_interpreter(__u64 parent_space, __u64 space)
{
	const struct interpreter *inherited = find_interpreter(parent_space);

	if (inherited && space && space != parent_space)
		bpf_map_update_elem(&interpreters, &space, inherited, BPF_NOEXIST);
}
