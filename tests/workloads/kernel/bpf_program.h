/* A BPF program that only divides. */
#pragma once

#include <linux/bpf.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"
#include "spin.h"

/* In instructions. Nearly all the time of running this one is spent in it. */
#define LONG_PROGRAM 2000

static inline int load_program(const char *name, int length)
{
	static struct bpf_insn code[LONG_PROGRAM] = {
		{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
	union bpf_attr attr = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
			       .insn_cnt = length,
			       .insns = (uintptr_t)code,
			       .license = (uintptr_t) ""};

	for (int i = 1; i < length - 1; i++)
		code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_DIV | BPF_K, .imm = 3};
	code[length - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
	/* Before Linux 5.11 a program counts as locked memory. */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});

	int program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));

	CHECK(program >= 0);
	return program;
}

/* For so much CPU time. */
static inline void run_program(int program, long milliseconds)
{
	char packet[64] = {0};
	union bpf_attr attr = {0};
	int64_t deadline = THREAD_CPU_NS() + milliseconds * 1000000;

	attr.test.prog_fd = program;
	attr.test.data_in = (uintptr_t)packet;
	attr.test.data_size_in = sizeof(packet);
	attr.test.repeat = 1000;
	while (THREAD_CPU_NS() < deadline)
		CHECK(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)) == 0);
}
