/* Erlang's virtual machine, BEAM, whose code is named by its perf map or its jitdump file. */
#include "base/text.h"
#include "runtime/frame_pointer.h"
#include "runtime/perf_map/dialect.h"
#include "runtime/table.h"

static bool owns_file(const char *path)
{
	return strcmp(path_base(path), "beam.smp") == 0;
}

/* The first frame record of an Erlang process ends the chain with zero. */
static bool starts_process(const struct runtime_step *step)
{
	const struct unwind_walk *walk = step->walk;
	uint64_t record = walk->sp - 2 * sizeof(uint64_t);

	/* Only a step out of other generated code is still unconfirmed here. */
	return walk->unconfirmed && walk->saved_at[FP_SLOT] == record &&
	       !step_word_at(step, record);
}

/*
 * Erlang calls native code on the scheduler's stack. The process's frames then stay on the heap,
 * whatever the flags.
 */
static int unwind_frame(struct runtime_process *process, struct runtime_step *step)
{
	bool calls_native = !step->walk->unconfirmed;

	(void)process;
	if (step->walk->pc_kind == PC_INTERRUPTED)
		return step_by_frame_pointer(step, FRAME_POINTERS_UNKNOWN);
	if (starts_process(step))
		return step_cut_before(step, BD_CUT_NONE);

	int status = step_by_frame_pointer(step, FRAME_POINTERS_UNKNOWN);

	return !status && !step->moved && calls_native ? step_cut(step, BD_CUT_CONTINUATION)
						       : status;
}

/* Its perf map has a dollar sign before each name, and its jitdump file has not. */
static bool parse_name(struct jit_name *name, const char *raw)
{
	if (raw[0] != '$' || !raw[1])
		return false;
	name->line.name = raw + 1;
	return true;
}

const struct runtime beam_runtime = {
	.name = "Erlang",
	.owns_file = owns_file,
	.unwind_frame = unwind_frame,
	.perf_map = &(const struct perf_map_dialect){.names_flags = "+JPperf true",
						     .parse_name = parse_name},
};
