/* arm64's part of machine.bpf.h. */
#pragma once

#define PSTATE_32_BIT 0x10
#define PSTATE_LEVEL 0xf
#define SYSCALL_BPF 280
#define SYSCALL_FUTEX 98
#define SYSCALL_MPROTECT 226
#define SYSCALL_PKEY_MPROTECT 288
#define SYSCALL_MPROTECT_32_BIT 125
/* The processor ignores an address's top byte, and so does mprotect. */
#define ADDRESS_BITS ((1ULL << 56) - 1)

#define UCONTEXT_SP 432

static __always_inline bool is_32_bit(const struct pt_regs *regs)
{
	return FIELD(regs, pstate) & PSTATE_32_BIT;
}

static __always_inline __u64 program_counter(const struct pt_regs *regs)
{
	return FIELD(regs, pc);
}

/* pt_regs holds the registers in DWARF order, as the kernel's ABI for debuggers does. */
static __always_inline void copy_registers(__u64 *to, const struct pt_regs *regs)
{
	bpf_core_read(to, REGISTER_COUNT * sizeof(*to), &regs->regs);
}

/* A thread can set its thread pointer itself; the kernel's copy lags until the next switch. */
static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return FIELD(task, thread.uw.tp_value);
}

/* False unless the task is inside mprotect. */
static __always_inline bool read_mprotect(struct task_struct *task, struct mprotect_call *call)
{
	const struct pt_regs *regs = user_registers(task);
	__s32 number = FIELD(regs, syscallno);

	*call = (struct mprotect_call){FIELD(regs, orig_x0) & ADDRESS_BITS, FIELD(regs, regs[1]),
				       FIELD(regs, regs[2])};
	if (!is_32_bit(regs))
		return number == SYSCALL_MPROTECT || number == SYSCALL_PKEY_MPROTECT;
	call->start = (__u32)call->start;
	call->size = (__u32)call->size;
	return number == SYSCALL_MPROTECT_32_BIT;
}

/* The command of the bpf() call that the task is inside, or -1. */
static __always_inline __u32 read_bpf_command(struct task_struct *task)
{
	const struct pt_regs *regs = user_registers(task);

	return FIELD(regs, syscallno) == SYSCALL_BPF && !is_32_bit(regs) ? FIELD(regs, orig_x0)
									 : -1;
}

/* False unless the task is inside futex(). */
static __always_inline bool read_futex(struct task_struct *task, struct futex_call *call)
{
	const struct pt_regs *regs = user_registers(task);

	if (FIELD(regs, syscallno) != SYSCALL_FUTEX || is_32_bit(regs))
		return false;
	*call = (struct futex_call){FIELD(regs, orig_x0), FIELD(regs, regs[1])};
	return true;
}

/* The context of a program on a sampling event. Its layout is part of the kernel's ABI. */
struct overflow_context {
	__u64 general_registers[31];
	__u64 sp, pc, pstate;
	__u64 sample_period;
};

static __always_inline bool interrupted_kernel(const struct overflow_context *context)
{
	return context->pstate & PSTATE_LEVEL;
}

/* The kernel's entry code masks every interrupt until it has saved the user registers. */
static __always_inline bool registers_are_unsaved(const struct overflow_context *context,
						  struct task_struct *task)
{
	return false;
}

/* ---- The words of a uprobe's context, which is a struct pt_regs ---- */

#define PROBE_ARGUMENT_0 0
#define PROBE_ARGUMENT_1 1
#define PROBE_ARGUMENT_2 2
#define PROBE_RESULT 0
#define PROBE_PC 32
#define PROBE_SP 31
#define PROBE_GO_ARGUMENT_0 0
#define PROBE_GO_ARGUMENT_1 1
#define PROBE_GO_ARGUMENT_2 2
#define PROBE_GO_G 28

/* ---- Go ---- */

/* The stack pointer is kept here during a call of the vDSO. */
#define GO_REGISTER_SAVED_SP 20
/* The offset from a G's saved pc to its saved link register. Before Go 1.25 a 0 precedes that. */
#define GO_SAVED_LINK_AT 24

/*
 * Returns the `step`th candidate for the current G. The candidates are its register, the bottom of
 * the signal stack (where a vDSO call leaves it), and with cgo the thread-local words.
 */
static __always_inline __u64 go_candidate(__u32 step, const __u64 *registers, __u64 own)
{
	if (step == 0)
		return registers[GO_REGISTER_G];
	if (step == 1)
		return user_word(FIELD(current_task(), sas_ss_sp));
	return user_word(own + TLS_HEADER_BYTES + 8ULL * (step - 2));
}

/* Without cgo there is no thread pointer. */
static __always_inline bool go_made_thread(__u64 own, __u64 m)
{
	return !own;
}

static __always_inline __u64 go_saved_link(__u64 saved_pc_at)
{
	return user_word(saved_pc_at + GO_SAVED_LINK_AT)
		       ?: user_word(saved_pc_at + GO_SAVED_LINK_AT + 8);
}

/* The frame pointer leads to the vDSO's caller, directly or through one or two vDSO frames. */
static __always_inline void go_vdso_callers(const __u64 *registers, __u64 system_sp, __u64 *places)
{
	places[0] = user_word(registers[REGISTER_FP]);
	places[1] = user_word(places[0]);
}
