/*
 * check_steps COMMAND...
 *
 * Runs a command of one thread an instruction at a time, keeps the true stack by watching calls,
 * returns and signals, and compares the unwinder's with it at every step. Prints each place where
 * a stack is cut or wrong, once, and then the counts as JSON.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "oracles/tracee.h"

#define INSTRUCTION_SIZE_MAX 15
/* In the ucontext_t that lies above a handler's return address. */
#define CONTEXT_PC_AT (8 + 168)

struct caller {
	uint64_t pc;
	uint64_t sp; /* the callee has returned once the stack pointer is above this */
};

struct run {
	struct tracee tracee;
	VEC(struct caller) callers;
	struct map reported; /* a set of addresses */
	unsigned long steps, exact, cut, wrong;
};

static uint64_t read_word(const struct run *run, uint64_t address)
{
	uint64_t word = 0;

	tracee_read(&run->tracee, address, &word, sizeof(word));
	return word;
}

static void add_caller(struct run *run, uint64_t pc, uint64_t sp)
{
	CHECK(!vec_push(&run->callers, (struct caller){pc, sp}));
}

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

static void compare(struct run *run, const struct user_registers *registers)
{
	struct trace ours, truth;
	size_t same;
	bool wrong;

	CHECK(run->callers.count < TRACE_DEPTH_MAX);
	truth.pc[0] = registers->value[REGISTER_PC];
	truth.depth = 1 + run->callers.count;
	for (size_t i = 1; i < truth.depth; i++)
		truth.pc[i] = run->callers.items[run->callers.count - i].pc;
	tracee_unwind(&run->tracee, registers, &ours);
	same = trace_agreement(&ours, &truth);
	wrong = same < ours.depth || (ours.cut == BD_CUT_NONE && same < truth.depth);
	run->steps++;
	*(wrong ? &run->wrong : ours.cut != BD_CUT_NONE ? &run->cut : &run->exact) += 1;
	if ((!wrong && ours.cut == BD_CUT_NONE) || map_get(&run->reported, ours.pc[same - 1]))
		return;
	CHECK(!map_put(&run->reported, ours.pc[same - 1], run));
	trace_print(&run->tracee, wrong ? "wrong" : bd_cut_name(ours.cut), &ours, same - 1);
	if (wrong)
		trace_print(&run->tracee, " true", &truth, same - 1);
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
	printf("{\"status\": %d, \"steps\": %lu, \"exact\": %lu, \"cut\": %lu, \"wrong\": %lu}\n",
	       status, run.steps, run.exact, run.cut, run.wrong);
	vec_free(&run.callers);
	map_deinit(&run.reported);
	tracee_deinit(&run.tracee);
	return 0;
}
