/*
 * check_steps COMMAND...
 *
 * Runs a command of one thread an instruction at a time, keeps the true stack by watching calls,
 * returns and signals, and compares the unwinder's with it at every step. Prints each place where
 * a stack is cut or wrong, once, and then the counts as JSON.
 */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "oracles/steps.h"

#define INSTRUCTION_SIZE_MAX 15
/* In the ucontext_t that lies above a handler's return address. */
#define CONTEXT_PC_AT (8 + 168)

static void track(struct run *run, const struct user_registers *before,
		  const struct user_registers *after, bool signalled)
{
	uint64_t sp = after->value[REGISTER_SP], old_pc = before->value[REGISTER_PC];
	uint64_t top = read_word(run, sp);

	if (signalled) {
		add_caller(run, read_word(run, sp + CONTEXT_PC_AT), sp + 8);
		add_caller(run, top, sp);
	} else if (sp == before->value[REGISTER_SP] - 8 &&
		   top - old_pc - 1 < INSTRUCTION_SIZE_MAX && after->value[REGISTER_PC] != top) {
		add_caller(run, top, sp);
	}
	while (run->callers.count && run->callers.items[run->callers.count - 1].sp < sp)
		run->callers.count--;
}

int main(int argc, char **argv)
{
	struct user_registers before, after;
	struct run run = {0};
	int status, pending = 0;
	pid_t pid;

	if (argc < 2)
		errx(2, "usage: check_steps COMMAND...");
	pid = tracee_start(argv + 1, 0);
	tracee_refresh(&run.tracee, pid);
	CHECK(tracee_registers(&run.tracee, &before));
	for (;; before = after) {
		bool is_system_call =
			(uint16_t)read_word(&run, before.value[REGISTER_PC]) == 0x050f;

		compare(&run, &before);
		CHECK(!ptrace(PTRACE_SINGLESTEP, pid, 0, pending));
		CHECK(waitpid(pid, &status, 0) == pid);
		if (!WIFSTOPPED(status))
			break;
		CHECK(tracee_registers(&run.tracee, &after));
		if (is_system_call)
			tracee_refresh(&run.tracee, pid);
		track(&run, &before, &after, pending);
		pending = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
	}
	finish(&run, status);
	return 0;
}
