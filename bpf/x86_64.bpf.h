/* What the programs must know of x86-64. */
#pragma once

#include "state.bpf.h"

#define RED_ZONE 128
#define REGISTER_SP 7

#define USER_CS_32_BIT 0x23
#define SYSCALL_MPROTECT 10
#define SYSCALL_PKEY_MPROTECT 329
#define SYSCALL_MPROTECT_32_BIT 125

/* Offsets in the ucontext of a signal frame, which is aligned to 16. */
#define UCONTEXT_ALIGNMENT 16
#define UCONTEXT_STACK 16
#define UCONTEXT_SP 160

static __always_inline struct pt_regs *user_registers(struct task_struct *task)
{
	if (COMPATIBLE)
		return BPF_CORE_READ(task, stack) + shared.registers_offset;
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

static __always_inline bool is_32_bit(const struct pt_regs *regs)
{
	return (__u16)FIELD(regs, cs) == USER_CS_32_BIT;
}

static __always_inline void copy_registers(__u64 *to, const struct pt_regs *regs)
{
	to[0] = FIELD(regs, ax);
	to[1] = FIELD(regs, dx);
	to[2] = FIELD(regs, cx);
	to[3] = FIELD(regs, bx);
	to[4] = FIELD(regs, si);
	to[5] = FIELD(regs, di);
	to[6] = FIELD(regs, bp);
	to[7] = FIELD(regs, sp);
	to[8] = FIELD(regs, r8);
	to[9] = FIELD(regs, r9);
	to[10] = FIELD(regs, r10);
	to[11] = FIELD(regs, r11);
	to[12] = FIELD(regs, r12);
	to[13] = FIELD(regs, r13);
	to[14] = FIELD(regs, r14);
	to[15] = FIELD(regs, r15);
	to[16] = FIELD(regs, ip);
}

static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return FIELD(task, thread.fsbase);
}

struct mprotect_call {
	__u64 start, size, protection;
};

/* False unless the task is inside mprotect. */
static __always_inline bool read_mprotect(struct task_struct *task, struct mprotect_call *call)
{
	const struct pt_regs *regs = user_registers(task);
	__u64 number = FIELD(regs, orig_ax);

	if (is_32_bit(regs)) {
		*call = (struct mprotect_call){(__u32)FIELD(regs, bx), (__u32)FIELD(regs, cx),
					       FIELD(regs, dx)};
		opaque(call->start);
		return number == SYSCALL_MPROTECT_32_BIT;
	}
	*call = (struct mprotect_call){FIELD(regs, di), FIELD(regs, si), FIELD(regs, dx)};
	return number == SYSCALL_MPROTECT || number == SYSCALL_PKEY_MPROTECT;
}

/* The context of a program on a sampling event. Its layout is part of the kernel's ABI. */
struct overflow_context {
	__u64 general_registers[16];
	__u64 ip, cs, flags, sp, ss;
	__u64 sample_period;
};

static __always_inline bool interrupted_kernel(const struct overflow_context *context)
{
	return !(context->cs & 3);
}
