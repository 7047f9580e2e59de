/* The input, working memory and result of one walk of an interpreter's frames. */
#pragma once

#include "shared/interpreter.h"

#define WORD_BYTES sizeof(__u64)

/* BPF has no memcpy(), and the verifier would check a load and a store for each word. */
#ifdef __bpf__
#define copy_bytes(to, from, size) bpf_probe_read_kernel(to, size, from)
#else
#define copy_bytes __builtin_memcpy
#endif

/* A run of bytes in the process. */
struct remote_bytes {
	__u64 address, size, width;
};

/* Loops keep their state here, where the verifier does not try to follow it. */
struct interpreter_walk {
	__u64 caller; /* the context of the program that is waiting for this walk, or 0 */
	struct interpreter interpreter;
	__u64 lane, space, thread_pointer, initial_sp;
	__u64 futex;			 /* the one that the thread waits on, or 0 */
	__u64 registers[REGISTER_COUNT]; /* the thread's in user space, by DWARF number */
	/* Where the last walk found the thread's state. It may be stale; the walk updates it. */
	struct thread_hint {
		__u64 owner, instance, thread;
		__u64 own[2];
	} hint;

	struct thread_hint listed; /* how far the search for the thread has come */
	__u64 frame, c_frame, cycle_mark, last_code, last_key;
	__u64 hash;
	__u64 scratch[32]; /* the language's own; it holds what the last walk left */
	struct remote_bytes name, file, lines;
	struct remote_bytes scope; /* a function's class; empty unless the walk sets it */
	__u64 words[INTERPRETED_TEXT_MAX / WORD_BYTES + 1];

	struct interpreted_stack stack;
	struct interpreted_frame frames[INTERPRETED_DEPTH_MAX];
	struct function_metadata function;
	__u8 function_bytes[3 * INTERPRETED_TEXT_MAX + LINE_TABLE_MAX];
	bool has_labels;
	struct sample_labels labels;
	__u8 label_bytes[LABEL_BYTES_MAX + LABEL_STRING_MAX + WORD_BYTES];
	__u64 room[1536]; /* like `scratch`, for a language that needs more */
};

#define FUTEX_OPTIONS 0x180ULL
#define FUTEX_CALL_WAIT 0
#define FUTEX_CALL_WAIT_BITSET 9

/* Guesses from the registers which futex the thread waits on. A match with a lock confirms it. */
static __always_inline __u64 awaited_futex(const struct ring_record *record)
{
	__u64 call = (__u32)record->registers[REGISTER_ARGUMENT_1] & ~FUTEX_OPTIONS;

	if (!(record->flags & (SAMPLE_IN_KERNEL | SAMPLE_WAIT_FOUND)) ||
	    (call != FUTEX_CALL_WAIT && call != FUTEX_CALL_WAIT_BITSET))
		return 0;
	return record->registers[REGISTER_ARGUMENT_0];
}

/* Prepares one walk. It leaves `hint` alone, which outlives a walk and is the host's to load. */
static __always_inline void interpreter_walk_init(struct interpreter_walk *walk,
						  const struct interpreter *interpreter,
						  const struct ring_record *record,
						  __u64 thread_pointer)
{
	copy_bytes(&walk->interpreter, interpreter, sizeof(*interpreter));
	walk->lane = record->lane;
	walk->space = record->space;
	walk->thread_pointer = thread_pointer;
	walk->initial_sp = record->initial_sp;
	walk->function.header.time = record->time;
	walk->function.cgroup = record->cgroup;
	walk->function.label_cgroup = record->label_cgroup;
	walk->futex = awaited_futex(record);
	copy_bytes(walk->registers, record->registers, sizeof(walk->registers));
	walk->frame = walk->last_code = walk->last_key = 0;
	walk->scope.size = walk->function.kind = 0;
	walk->stack = (struct interpreted_stack){
		.code_start = interpreter->base + interpreter->code,
		.code_end = interpreter->base + interpreter->code + interpreter->code_size,
		.loop_start = interpreter->base + interpreter->loop,
		.loop_end = interpreter->base + interpreter->loop + interpreter->loop_size,
		.runtime = interpreter->runtime,
		.flags = record->pid == record->tid ? INTERPRETED_NO_THREAD : 0,
	};
}

/* Returns the size of the result at `walk->labels`, padded for a section, or 0. Call it once. */
static __always_inline __u64 take_labels_size(struct interpreter_walk *walk)
{
	__u64 size = walk->has_labels ? sizeof(walk->labels) + walk->labels.size : 0;

	walk->has_labels = false;
	return (size + WORD_BYTES - 1) & ~(WORD_BYTES - 1);
}

/* The size of the result at `walk->stack`, or 0 if the thread has nothing to show. */
static __always_inline __u64 walked_size(const struct interpreter_walk *walk)
{
	if (!walk->stack.depth && !walk->stack.thread_name &&
	    !(walk->stack.flags & ~INTERPRETED_NO_ANCHORS))
		return 0;
	return sizeof(walk->stack) + walk->stack.depth * sizeof(walk->frames[0]);
}
