/* What the programs must know of the processor. Each architecture's header gives the same names. */
#pragma once

#include "common/state.bpf.h"
#include "shared/goroutine.h"

/* Offsets in the ucontext of a signal frame, which is aligned to 16. */
#define UCONTEXT_ALIGNMENT 16
#define UCONTEXT_STACK 16

struct mprotect_call {
	__u64 start, size, protection;
};

struct futex_call {
	__u64 address, operation;
};

static __always_inline struct pt_regs *user_registers(struct task_struct *task)
{
	if (COMPATIBLE)
		return BPF_CORE_READ(task, stack) + shared.registers_offset;
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

/* 0 if it cannot be read. */
static __always_inline __u64 user_word(__u64 address)
{
	__u64 word = 0;

	if (address >= PAGE_BYTES)
		bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

#ifdef BD_ARM64
#include "arch/arm64.bpf.h"
#else
#include "arch/x86_64.bpf.h"
#endif
