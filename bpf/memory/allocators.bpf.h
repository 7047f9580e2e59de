/*
 * The programs that run on allocators' probes. The preloaded library and Go's runtime choose their
 * own samples. For any other allocator every call is probed, and the choice is made here.
 *
 * A context is the thread's registers. With a "?", a program is loaded only on request.
 */
#pragma once

#include "memory/blocks.bpf.h"

/* A call that is this little deeper in the stack than an open one was made by the allocator. */
#define NESTED_CALL_BYTES 4096
#define GO_DEFAULT_RATE (512 * 1024)
/* The offset in a G of the limit at which a function's prologue calls morestack. */
#define GO_STACK_GUARD 16

struct allocating_thread {
	__u64 sp; /* at the entry of the open call, or 0 */
	__u64 size;
	__u64 result_at; /* where that call stores the block's address, if it does not return it */
	__u64 last_block;
	__u64 new_sp, new_size; /* of the latest call of operator new, which may have thrown */
	struct thinning thinning;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct allocating_thread);
} allocating_threads SEC(".maps");

/* By pid: the distance from runtime.profilealloc to runtime.MemProfileRate. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} go_rates SEC(".maps");

static __always_inline struct allocating_thread *find_allocating_thread(void)
{
	__u64 key = bpf_get_current_pid_tgid();

	return bpf_map_lookup_elem(&allocating_threads, &key);
}

static __always_inline struct allocating_thread *get_allocating_thread(void)
{
	struct allocating_thread *known = find_allocating_thread(), fresh = {0};
	__u64 key = bpf_get_current_pid_tgid();

	if (known)
		return known;
	bpf_map_update_elem(&allocating_threads, &key, &fresh, BPF_NOEXIST);
	return find_allocating_thread();
}

static __always_inline __u64 weigh_block(struct allocating_thread *thread, __u64 size)
{
	return block_weight(&thread->thinning, size, settings.memory.mean, bpf_get_prandom_u32());
}

/* ---- The preloaded library ---- */

SEC("?kprobe") int on_preloaded_sample(__u64 *registers)
{
	struct sampled_block block = {.address = registers[PROBE_ARGUMENT_0],
				      .bytes = registers[PROBE_ARGUMENT_1]};
	const struct allocating_thread *thread = find_allocating_thread();

	/* If the allocator behind the library is probed too, it has had its chance at the block. */
	if (!thread || !thread->last_block || thread->last_block != registers[PROBE_ARGUMENT_2])
		sample_block(registers, &block, 0);
	return 0;
}

/* ---- An allocator's own functions ---- */

/* Only the outermost call counts, since realloc may call malloc. */
static __always_inline int enter_allocator(const __u64 *registers, __u64 size, __u64 result_at)
{
	struct allocating_thread *thread = get_allocating_thread();
	__u64 sp = registers[PROBE_SP];

	if (!thread || thread->sp - sp < NESTED_CALL_BYTES)
		return 0;
	thread->sp = sp;
	thread->size = size;
	thread->result_at = result_at;
	return 0;
}

SEC("?kprobe") int on_malloc(__u64 *registers)
{
	return enter_allocator(registers, registers[PROBE_ARGUMENT_0], 0);
}

SEC("?kprobe") int on_calloc(__u64 *registers)
{
	return enter_allocator(registers, registers[PROBE_ARGUMENT_0] * registers[PROBE_ARGUMENT_1],
			       0);
}

SEC("?kprobe") int on_memalign(__u64 *registers)
{
	return enter_allocator(registers, registers[PROBE_ARGUMENT_1], 0);
}

SEC("?kprobe") int on_posix_memalign(__u64 *registers)
{
	return enter_allocator(registers, registers[PROBE_ARGUMENT_2], registers[PROBE_ARGUMENT_0]);
}

/* The old block goes first, since another thread may get its address before this call returns. */
SEC("?kprobe") int on_realloc(__u64 *registers)
{
	release_block(registers[PROBE_ARGUMENT_0]);
	return enter_allocator(registers, registers[PROBE_ARGUMENT_1], 0);
}

SEC("?kprobe") int on_block_free(__u64 *registers)
{
	release_block(registers[PROBE_ARGUMENT_0]);
	return 0;
}

static __always_inline void take_block(__u64 *registers, struct allocating_thread *thread,
				       __u64 address, __u64 size, __u32 flags)
{
	struct sampled_block block = {.address = address};

	thread->last_block = address;
	reuse_address(address);
	block.bytes = weigh_block(thread, size);
	if (block.bytes)
		sample_block(registers, &block, flags);
}

/* By now the kernel has put the return address back, so the stack is whole again. */
SEC("?kprobe") int on_allocator_return(__u64 *registers)
{
	struct allocating_thread *thread = find_allocating_thread();
	__u64 address = registers[PROBE_RESULT];

	if (!thread || !thread->sp || registers[PROBE_SP] < thread->sp)
		return 0;
	thread->sp = 0;
	if (thread->result_at)
		address = (__u32)address ? 0 : user_word(thread->result_at);
	if (address)
		take_block(registers, thread, address, thread->size, SAMPLE_RETURNED);
	return 0;
}

/* This opens no call, since an exception would leave it open. */
SEC("?kprobe") int on_new(__u64 *registers)
{
	struct allocating_thread *thread = get_allocating_thread();

	if (!thread)
		return 0;
	thread->new_sp = registers[PROBE_SP];
	thread->new_size = registers[PROBE_ARGUMENT_0];
	thread->last_block = 0;
	return 0;
}

/* If the operator has called malloc, or is still within it, the block is that call's. */
SEC("?kprobe") int on_new_return(__u64 *registers)
{
	struct allocating_thread *thread = find_allocating_thread();

	if (!thread || thread->new_sp != registers[PROBE_SP])
		return 0;
	thread->new_sp = 0;
	if (!thread->sp && !thread->last_block && registers[PROBE_RESULT])
		take_block(registers, thread, registers[PROBE_RESULT], thread->new_size, 0);
	return 0;
}

/* ---- Go, whose moving stacks allow no return probe ---- */

/* A function that calls morestack, to grow its stack or to yield, then starts again. */
static __always_inline bool go_will_restart(const __u64 *registers)
{
	return registers[PROBE_SP] <= user_word(registers[PROBE_GO_G] + GO_STACK_GUARD);
}

/* runtime.profilealloc(m, block, size) */
SEC("?kprobe") int on_go_sample(__u64 *registers)
{
	__u32 pid = visible_pid(current_task());
	const __u64 *distance = bpf_map_lookup_elem(&go_rates, &pid);
	struct sampled_block block = {.address = registers[PROBE_GO_ARGUMENT_1],
				      .bytes = registers[PROBE_GO_ARGUMENT_2]};

	block.poisson_mean = distance ? user_word(registers[PROBE_PC] + *distance) : 0;
	block.poisson_mean = block.poisson_mean ?: GO_DEFAULT_RATE;
	if (!go_will_restart(registers))
		sample_block(registers, &block, 0);
	return 0;
}

/* runtime.freeSpecial(special, block, size), which the sweeper calls for each sampled block. */
SEC("?kprobe") int on_go_free(__u64 *registers)
{
	release_block(registers[PROBE_GO_ARGUMENT_1]);
	return 0;
}

/* runtime.mallocgc(size, ...), in a program whose linker has turned the sampling off. */
SEC("?kprobe") int on_go_malloc(__u64 *registers)
{
	struct allocating_thread *thread = get_allocating_thread();
	struct sampled_block block = {.address = BLOCK_NOT_WANTED};

	if (!thread || go_will_restart(registers))
		return 0;
	block.bytes = weigh_block(thread, registers[PROBE_GO_ARGUMENT_0]);
	if (block.bytes)
		sample_block(registers, &block, 0);
	return 0;
}
