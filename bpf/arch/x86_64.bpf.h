/* x86-64's part of machine.bpf.h. */
#pragma once

#define USER_CS_32_BIT 0x23
#define SYSCALL_BPF 321
#define SYSCALL_FUTEX 202
#define SYSCALL_MPROTECT 10
#define SYSCALL_PKEY_MPROTECT 329
#define SYSCALL_MPROTECT_32_BIT 125

#define UCONTEXT_SP 160

#define ENTRY_AREA_START 0xfffffe0000000000ULL
#define ENTRY_AREA_BYTES (1ULL << 39)
#define SAVED_REGISTERS_BYTES (21 * sizeof(__u64))

static __always_inline bool is_32_bit(const struct pt_regs *regs)
{
	return (__u16)FIELD(regs, cs) == USER_CS_32_BIT;
}

static __always_inline __u64 program_counter(const struct pt_regs *regs)
{
	return FIELD(regs, ip);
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

/* The command of the bpf() call that the task is inside, or -1. */
static __always_inline __u32 read_bpf_command(struct task_struct *task)
{
	const struct pt_regs *regs = user_registers(task);

	return FIELD(regs, orig_ax) == SYSCALL_BPF && !is_32_bit(regs) ? FIELD(regs, di) : -1;
}

/* False unless the task is inside futex(). */
static __always_inline bool read_futex(struct task_struct *task, struct futex_call *call)
{
	const struct pt_regs *regs = user_registers(task);

	if (FIELD(regs, orig_ax) != SYSCALL_FUTEX || is_32_bit(regs))
		return false;
	*call = (struct futex_call){FIELD(regs, di), FIELD(regs, si)};
	return true;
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

/*
 * A counter's NMI may interrupt the kernel's entry, before that has saved all user registers. The
 * stack pointer is then still the user's, in the CPU's entry area, or within those registers.
 */
static __always_inline bool registers_are_unsaved(const struct overflow_context *context,
						  struct task_struct *task)
{
	__u64 sp = context->sp, saved = (__u64)user_registers(task);

	return interrupted_kernel(context) &&
	       ((__s64)sp >= 0 || sp - ENTRY_AREA_START < ENTRY_AREA_BYTES ||
		(sp > saved && sp <= saved + SAVED_REGISTERS_BYTES));
}

/* ---- The words of a uprobe's context, which is a struct pt_regs ---- */

#define PROBE_ARGUMENT_0 14
#define PROBE_ARGUMENT_1 13
#define PROBE_ARGUMENT_2 12
#define PROBE_RESULT 10
#define PROBE_PC 16
#define PROBE_SP 19
#define PROBE_GO_ARGUMENT_0 10
#define PROBE_GO_ARGUMENT_1 5
#define PROBE_GO_ARGUMENT_2 11
#define PROBE_GO_G 1

/* ---- Go ---- */

/* The stack pointer is kept here during a call of the vDSO. */
#define GO_REGISTER_SAVED_SP 12
#define GO_M_TLS_REACH 256

/* The current G is sought in the first thread-local word, its register, then the other words. */
static __always_inline __u64 go_candidate(__u32 step, const __u64 *registers, __u64 own)
{
	return step == 1 ? registers[GO_REGISTER_G] : user_word(own - 8ULL * (step ?: 1));
}

/* Without cgo, the thread pointer lies within the M. */
static __always_inline bool go_made_thread(__u64 own, __u64 m)
{
	return own - m < GO_M_TLS_REACH;
}

static __always_inline __u64 go_saved_link(__u64 saved_pc_at)
{
	return 0;
}

/* The vDSO saves the frame pointer below its return address and room for one or two results. */
static __always_inline void go_vdso_callers(const __u64 *registers, __u64 system_sp, __u64 *places)
{
	places[0] = user_word((system_sp & ~15ULL) - 32);
	places[1] = user_word((system_sp & ~15ULL) - 48);
}
