/* bpf_spin NAME MS: loads a BPF program of that name, and runs it for that much CPU time. */
#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "check.h"
#include "spin.h"

#define LENGTH 2000

static int load(const char *name)
{
	static struct bpf_insn code[LENGTH] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
	union bpf_attr attr = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
			       .insn_cnt = LENGTH,
			       .insns = (uintptr_t)code,
			       .license = (uintptr_t) ""};

	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_DIV | BPF_K, .imm = 3};
	code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

int main(int argc, char **argv)
{
	char packet[64] = {0};
	union bpf_attr attr = {0};
	int64_t deadline;
	int program;

	CHECK(argc == 3);
	program = load(argv[1]);
	CHECK(program >= 0);
	attr.test.prog_fd = program;
	attr.test.data_in = (uintptr_t)packet;
	attr.test.data_size_in = sizeof(packet);
	attr.test.repeat = 1000;

	prctl(PR_SET_NAME, argv[1]);
	deadline = THREAD_CPU_NS() + atol(argv[2]) * 1000000;
	while (THREAD_CPU_NS() < deadline)
		CHECK(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)) == 0);
	prctl(PR_SET_NAME, "done");
	return 0;
}
