#include "oracles/steps.h"

#include <stdio.h>

uint64_t read_word(const struct run *run, uint64_t address)
{
	uint64_t word = 0;

	tracee_read(&run->tracee, address, &word, sizeof(word));
	return word;
}

void add_caller(struct run *run, uint64_t pc, uint64_t sp)
{
	CHECK(!vec_push(&run->callers, (struct caller){pc, sp}));
}

void compare(struct run *run, const struct user_registers *registers)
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

void finish(struct run *run, int status)
{
	printf("{\"status\": %d, \"steps\": %lu, \"exact\": %lu, \"cut\": %lu, \"wrong\": %lu}\n",
	       status, run->steps, run->exact, run->cut, run->wrong);
	vec_free(&run->callers);
	map_deinit(&run->reported);
	tracee_deinit(&run->tracee);
}
