/*
 * The programs are compiled twice. With COMPATIBLE set they use only what Linux 5.10 has. Each
 * thing that came later has both of its forms here.
 */
#pragma once

#include "kernel.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#if !COMPATIBLE

#define current_task() bpf_get_current_task_btf()
/* FIELD(task, mm, start_stack) is task->mm->start_stack, for all that the current task leads to. */
#define FIELD(...) ___arrow(__VA_ARGS__)

#define SPLIT_LOOP(step, kind)
#define PLAIN_LOOP(step, context_type)

static __always_inline void atomic_add(__u64 *counter, __u64 amount)
{
	__sync_fetch_and_add(counter, amount);
}

/* Returns a number that no other caller gets, or 0 if it fails. */
static __always_inline __u64 next_number(__u64 *counter)
{
	return __sync_fetch_and_add(counter, 1) + 1;
}

static __always_inline bool try_lock(__u64 *holders)
{
	return __sync_val_compare_and_swap(holders, 0, 1) == 0;
}

static __always_inline void unlock(__u64 *holders)
{
#ifdef BD_ARM64
	/* On arm64 a plain store could overtake the counts that were written under the lock. */
	__sync_lock_test_and_set(holders, 0);
#else
	barrier();
	*holders = 0;
#endif
}

/* Sets the flag with a full barrier, so that no later load overtakes the store. */
static __always_inline void set_with_barrier(__u32 *flag)
{
	__sync_lock_test_and_set(flag, true);
}

#else

/* To the verifier this is a number, which only a helper may read through. */
#define current_task() ((struct task_struct *)bpf_get_current_task())
#define FIELD(...) BPF_CORE_READ(__VA_ARGS__)

/* Each step function is followed by one of the next two macros, which makes its loop. */
#define bpf_loop(count, step, context, flags) step##_loop(count, context)

/* The verifier follows every iteration, so this is only for short loops. */
#define PLAIN_LOOP(step, context_type)                                                             \
	static __always_inline void step##_loop(__u32 count, typeof(context_type) *context)        \
	{                                                                                          \
		_Pragma("nounroll") for (__u32 turn = 0; turn < count; turn++)                     \
		{                                                                                  \
			if (step(turn, context))                                                   \
				break;                                                             \
		}                                                                                  \
	}

#define LOOP_BATCH 64

/*
 * The verifier checks a global function once, but lets it take only numbers. So each iteration
 * looks its context up: KIND_handle() turns a KIND_context into a number, and KIND_restore() back.
 */
#define SPLIT_LOOP(step, kind)                                                                     \
	__noinline int step##_once(__u32 turn, __u32 handle)                                       \
	{                                                                                          \
		kind##_context context;                                                            \
		return !kind##_restore(&context, handle) || step(turn, &context);                  \
	}                                                                                          \
	__noinline int step##_batch(__u32 first, __u32 count, __u32 handle)                        \
	{                                                                                          \
		_Pragma("nounroll") for (__u32 i = 0; i < LOOP_BATCH; i++)                         \
		{                                                                                  \
			if (first + i >= count || step##_once(first + i, handle))                  \
				return 1;                                                          \
		}                                                                                  \
		return 0;                                                                          \
	}                                                                                          \
	static __always_inline void step##_loop(__u32 count, kind##_context *context)              \
	{                                                                                          \
		__u32 handle = kind##_handle(context);                                             \
		_Pragma("nounroll") for (__u32 first = 0; first < count; first += LOOP_BATCH)      \
		{                                                                                  \
			if (step##_batch(first, count, handle))                                    \
				break;                                                             \
		}                                                                                  \
	}

#define NUMBER_TRIES 16

/* Linux 5.10 has only this atomic instruction. Newer compilers would emit one that fetches. */
static __always_inline void atomic_add(__u64 *counter, __u64 amount)
{
	asm volatile("lock *(u64 *)(%0 + 0) += %1" : : "r"(counter), "r"(amount) : "memory");
}

/* If the counter has risen by exactly one, no other caller can have got the same number. */
static __always_inline __u64 next_number(__u64 *counter)
{
	for (int i = 0; i < NUMBER_TRIES; i++) {
		__u64 number = *(volatile __u64 *)counter + 1;

		atomic_add(counter, 1);
		if (*(volatile __u64 *)counter == number)
			return number;
	}
	return 0;
}

static __always_inline void unlock(__u64 *holders)
{
	atomic_add(holders, -1);
}

static __always_inline bool try_lock(__u64 *holders)
{
	atomic_add(holders, 1);
	if (*(volatile __u64 *)holders == 1)
		return true;
	unlock(holders);
	return false;
}

/* An addition is a full barrier on x86-64. */
static __always_inline void set_with_barrier(__u32 *flag)
{
	*flag = true;
	asm volatile("lock *(u32 *)(%0 + 0) += %1" : : "r"(flag), "w"(0) : "memory");
}

#endif
