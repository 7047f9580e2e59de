/*
 * reenter COUNT: makes the kernel skip BPF programs on the tracepoint of the mmap lock's release.
 *
 * A sampler that asks for build ids takes that lock, and lets it go in an interrupt a moment
 * later. If the sample fell within a program on the tracepoint, that program is still running.
 * This takes and lets go the lock COUNT times under such a sampler.
 */
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

#define FRAME_BYTES ((int)sizeof(struct bpf_stack_build_id))
#define SET(to, value)                                                                             \
	{                                                                                          \
		.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = (to), .imm = (value)               \
	}

static int load_sampler(void)
{
	const struct bpf_insn code[] = {
		{.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_2, .src_reg = BPF_REG_10},
		{.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_2, .imm = -FRAME_BYTES},
		SET(BPF_REG_3, FRAME_BYTES),
		SET(BPF_REG_4, BPF_F_USER_STACK | BPF_F_USER_BUILD_ID),
		{.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_stack},
		SET(BPF_REG_0, 0),
		{.code = BPF_JMP | BPF_EXIT},
	};
	union bpf_attr attr = {.prog_type = BPF_PROG_TYPE_PERF_EVENT,
			       .insn_cnt = sizeof(code) / sizeof(*code),
			       .insns = (uintptr_t)code,
			       .license = (uintptr_t) "GPL"};

	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

int main(int argc, char **argv)
{
	struct perf_event_attr clock = {
		.size = sizeof(clock), .type = PERF_TYPE_SOFTWARE, .sample_period = 1000000};
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int program = load_sampler();
	int event = (int)syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0);
	unsigned char resident;

	CHECK(argc == 2 && program >= 0 && event >= 0);
	CHECK(ioctl(event, PERF_EVENT_IOC_SET_BPF, program) == 0);
	for (long left = atol(argv[1]); left > 0; left--)
		CHECK(mincore(page, 1, &resident) == 0);
	return 0;
}
