/* Finds an interpreter's thread-local variables. user/runtime/thread_local.h supplies the way. */
#pragma once

#include "runtimes/walk.h"
#include "shared/machine.h"
#include "shared/thread_locals.h"

static __always_inline __u64 thread_locals_of_module(struct interpreter_walk *walk,
						     const struct thread_locals *locals,
						     __u64 module)
{
#ifdef BD_ARM64
	__u64 vector = read_word(walk, walk->thread_pointer - (locals->is_musl ? WORD_BYTES : 0));
#else
	__u64 vector = read_word(walk, walk->thread_pointer + WORD_BYTES);
#endif

	return read_word(walk, vector + module * (locals->is_musl ? WORD_BYTES : 2 * WORD_BYTES));
}

/*
 * The start of the thread's block. A variable lies as far into it as its symbol's value says. The
 * result is arbitrary until the library has been relocated and the thread has used one of its
 * variables, so a walk must validate what it finds there.
 */
static __always_inline __u64 thread_locals_address(struct interpreter_walk *walk,
						   const struct thread_locals *locals)
{
	__u64 slot = walk->interpreter.base + locals->slot, value = 0;

	if (locals->model == THREAD_LOCALS_DESCRIPTOR)
		slot += WORD_BYTES;
	if (locals->model != THREAD_LOCALS_FIXED)
		value = read_word(walk, slot);
	if (locals->model == THREAD_LOCALS_MODULE)
		return thread_locals_of_module(walk, locals, value);
	/* A descriptor's argument is a small offset, or else points to the module's index. */
	if (locals->model == THREAD_LOCALS_DESCRIPTOR && (__s64)value >= 1 << 22)
		return thread_locals_of_module(walk, locals, read_word(walk, value));
	return walk->thread_pointer + value + locals->offset;
}
