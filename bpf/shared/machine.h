/*
 * What the BPF programs and user space must agree on about the processor. Registers go by their
 * DWARF numbers, and the pc follows them.
 *
 * BD_ARM64 chooses arm64. The build defines it where the compiler's target does not tell: for BPF,
 * and for the arm64 code that is linted and tested on another machine.
 */
#pragma once

#if defined(__aarch64__) && !defined(BD_ARM64)
#define BD_ARM64 1
#endif

#if defined(BD_ARM64)

#define MACHINE_ELF 183 /* EM_AARCH64 */
/* The bytes under the stack pointer that signals leave alone. */
#define RED_ZONE 0
/* The most that pthread_self() lies under the thread pointer, in glibc and in musl. */
#define THREAD_BLOCK_BYTES 4096

/* x0-x30, sp */
enum {
	REGISTER_ARGUMENT_0 = 0, /* of a system call */
	REGISTER_ARGUMENT_1 = 1,
	REGISTER_FP = 29,
	REGISTER_LINK = 30,
	REGISTER_SP = 31,
	REGISTER_PC = 32,
	REGISTER_COUNT,
};

#elif defined(__x86_64__) || defined(__bpf__)

#define MACHINE_ELF 62 /* EM_X86_64 */
#define RED_ZONE 128
#define THREAD_BLOCK_BYTES 0

/* rax rdx rcx rbx rsi rdi rbp rsp r8-r15 */
enum {
	REGISTER_ARGUMENT_0 = 5,
	REGISTER_ARGUMENT_1 = 4,
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_PC = 16,
	REGISTER_COUNT,
};

#else
#error "backdraft runs on x86-64 and arm64"
#endif
