/* Chooses the walk for a sample's runtime. Each runtime has one file, and a line here. */
#pragma once

#include "runtimes/python.h"

#define FUTEX_OPTIONS 0x180ULL
#define FUTEX_CALL_WAIT 0
#define FUTEX_CALL_WAIT_BITSET 9

/* A guess, which is certain enough once the address has proved to be a lock's. */
static __always_inline __u64 awaited_futex(const struct ring_record *record)
{
	__u64 call = (__u32)record->registers[REGISTER_ARGUMENT_1] & ~FUTEX_OPTIONS;

	if (!(record->flags & (SAMPLE_IN_KERNEL | SAMPLE_WAIT_FOUND)) ||
	    (call != FUTEX_CALL_WAIT && call != FUTEX_CALL_WAIT_BITSET))
		return 0;
	return record->registers[REGISTER_ARGUMENT_0];
}

/*
 * The caller has set `interpreter`, `thread_pointer` and `hint`. Returns the size of what lies
 * at `walk->stack`, or 0 if the thread has nothing to show.
 */
static __always_inline __u64 walk_interpreter(struct interpreter_walk *walk,
					      const struct ring_record *record)
{
	const struct interpreter *interpreter = &walk->interpreter;

	walk->space = record->space;
	walk->function.cgroup = record->cgroup;
	walk->function.label_cgroup = record->label_cgroup;
	walk->futex = awaited_futex(record);
	walk->frame = walk->last_code = walk->last_key = 0;
	walk->stack = (struct interpreted_stack){
		.code_start = interpreter->base + interpreter->code,
		.code_end = interpreter->base + interpreter->code + interpreter->code_size,
		.loop_start = interpreter->base + interpreter->loop,
		.loop_end = interpreter->base + interpreter->loop + interpreter->loop_size,
		.runtime = interpreter->runtime,
		.flags = record->pid == record->tid ? INTERPRETED_NO_THREAD : 0,
	};
	if (interpreter->runtime == RUNTIME_PYTHON)
		python_walk(walk);
	if (!walk->stack.depth && !(walk->stack.flags & ~INTERPRETED_NO_ANCHORS))
		return 0;
	return sizeof(walk->stack) + walk->stack.depth * sizeof(walk->frames[0]);
}
