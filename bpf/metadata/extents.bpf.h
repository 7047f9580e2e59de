/* Lists where each loaded BPF function lies. The system call for that needs CAP_SYS_ADMIN. */
#pragma once

#include "common/state.bpf.h"

static __always_inline __u64 function_of(__u64 functions, __u32 index)
{
	__u64 function = 0;

	bpf_probe_read_kernel(&function, sizeof(function), (const __u64 *)functions + index);
	return function;
}

static __always_inline void list_extent(struct seq_file *out, const struct bpf_prog *function)
{
	struct program_extent extent = {(__u64)BPF_CORE_READ(function, bpf_func),
					BPF_CORE_READ(function, jited_len)};

	bpf_seq_write(out, &extent, sizeof(extent));
}

SEC("iter/bpf_prog")
int extents(struct bpf_iter__bpf_prog *context)
{
	struct seq_file *out = context->meta->seq;
	const struct bpf_prog *program = context->prog;
	__u64 functions;
	__u32 count;

	if (!program)
		return 0;
	count = BPF_CORE_READ(program, aux, func_cnt);
	functions = (__u64)BPF_CORE_READ(program, aux, func);
	if (!count)
		list_extent(out, program);
	for (__u32 i = 0; i < PROGRAM_FUNCTIONS_MAX && i < count; i++)
		list_extent(out, (const struct bpf_prog *)function_of(functions, i));
	return 0;
}
