/*
 * bpf_swap CHURN: a stranger puts one BPF program in another's place, and a target runs the new
 * one.
 *
 * It forks the target, loads `alpha`, and prints the target's pid. At a line of input it loads and
 * unloads CHURN small programs, unloads `alpha`, and loads `omega` at the same address. The target
 * runs that for a while and says "ran", and does so again at each further line.
 */
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "bpf_program.h"

#define TRIES 200

static struct bpf_prog_info describe(int program, uint64_t *address)
{
	struct bpf_prog_info info = {.nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)address};
	union bpf_attr attr = {.info = {program, sizeof(info), (uintptr_t)&info}};

	CHECK(syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr)) == 0);
	return info;
}

/* A closed program is freed some time later. Those that miss its place stay, and fill other gaps.
 */
static uint32_t load_at(const char *name, uint64_t wanted)
{
	for (int i = 0; i < TRIES; i++) {
		int program = load_program(name, LONG_PROGRAM);
		uint64_t address = 0;
		struct bpf_prog_info info = describe(program, &address);

		if (llabs((long long)(address - wanted)) < info.jited_prog_len)
			return info.id;
		usleep(100000);
	}
	errx(1, "no program came to the same address");
}

static void be_the_target(int from_stranger)
{
	union bpf_attr attr = {0};

	CHECK(read(from_stranger, &attr.prog_id, sizeof(attr.prog_id)) > 0);

	int program = (int)syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &attr, sizeof(attr));

	do {
		run_program(program, 300);
		puts("ran");
	} while (getchar() == '\n');
}

int main(int argc, char **argv)
{
	int ends[2], status;
	uint64_t address = 0;
	cpu_set_t one;

	CHECK(argc == 2 && pipe(ends) == 0);
	setlinebuf(stdout);

	pid_t target = fork();

	if (!target) {
		close(ends[1]);
		be_the_target(ends[0]);
		return 0;
	}
	/* All records go to one CPU's ring. */
	CPU_ZERO(&one);
	CPU_SET(0, &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);

	int alpha = load_program("alpha", LONG_PROGRAM);

	describe(alpha, &address);
	printf("%d\n", target);
	CHECK(getchar() == '\n');
	for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
		close(load_program("churn", 2));
	close(alpha);

	uint32_t omega = load_at("omega", address);

	CHECK(write(ends[1], &omega, sizeof(omega)) > 0);
	CHECK(wait(&status) == target);
	return status != 0;
}
