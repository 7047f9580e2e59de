/* Finds a Ruby thread's execution context, and tells what the thread is doing. */
#pragma once

#include "runtimes/ruby/objects.h"
#include "runtimes/thread_local.h"

#define RUBY_THREAD_LOCALS_MAX 512

/* The same in all versions. */
#define RUBY_CONTEXT_STACK 0
#define RUBY_CONTEXT_STACK_WORDS 8
#define RUBY_CONTEXT_FRAME 16
#define RUBY_CONTEXT_TAG 24
#define RUBY_CONTEXT_INTERRUPTS 32
#define RUBY_CONTEXT_THREAD 48
#define RUBY_THREAD_RACTOR 24
#define RUBY_THREAD_VM 32
#define RUBY_INTERRUPT_PENDING 2
#define RUBY_INTERRUPT_TRAP 8
#define RUBY_NATIVE_THREAD_BYTES 120 /* at most */

/* It lies in a walk's `scratch`. */
struct __attribute__((may_alias)) ruby_walk {
	__u64 locals, context, thread, interrupts, stack_end;
	/* For the frame that is being named: see walk.h. */
	__u64 phase, iseq, pc, environment, method, identity, id, class, label, path;
	__s64 line, clause_line;
	bool is_in_c, is_in_eval, is_script;
	__u64 variable, variables_left, values;
};
_Static_assert(sizeof(struct ruby_walk) <= sizeof((struct interpreter_walk){0}.scratch), "it fits");

/* What a thread's hint keeps. Each is 0 until it has been found. */
#define ruby_context_slot(walk) ((walk)->hint.thread)
#define ruby_symbol_table(walk) ((walk)->hint.instance)
#define ruby_path_id(walk) ((walk)->hint.own[0])
#define ruby_attached_id(walk) ((walk)->hint.own[1])

static __always_inline struct ruby_walk *ruby_state(struct interpreter_walk *walk)
{
	return (struct ruby_walk *)walk->scratch;
}

/* True if `slot` points to the context that its thread is running. That is a fiber's, if any is. */
VERIFIED_ALONE int ruby_try_context(struct interpreter_walk *walk, __u64 slot)
{
	if (!walk)
		return false;

	struct ruby_walk *state = ruby_state(walk);
	__u64 context = read_word(walk, slot), stack, words, frame;

	if (!context || !read_target(walk, walk->words, RUBY_CONTEXT_THREAD + WORD_BYTES, context))
		return false;
	stack = ruby_word(walk, RUBY_CONTEXT_STACK);
	words = ruby_word(walk, RUBY_CONTEXT_STACK_WORDS);
	frame = ruby_word(walk, RUBY_CONTEXT_FRAME);
	state->thread = ruby_word(walk, RUBY_CONTEXT_THREAD);
	/* A thread that has not run yet has no stack. */
	if (words >> 32 || frame - stack > words * WORD_BYTES ||
	    read_word(walk, state->thread + ruby_layout(walk)->thread_context) != context)
		return false;
	state->context = context;
	state->stack_end = stack + words * WORD_BYTES;
	state->interrupts = ruby_u32(walk, RUBY_CONTEXT_INTERRUPTS);
	walk->frame = frame;
	walk->stack.own[RUBY_STACK_TAG] = ruby_word(walk, RUBY_CONTEXT_TAG);
	walk->stack.own[RUBY_STACK_NIL] = ruby_layout(walk)->nil;
	walk->stack.own[RUBY_STACK_VALUES] = stack;
	return true;
}

/* `ruby_current_ec` is hidden from 3.3, but the library has only a few thread-local words. */
static long ruby_next_local(__u32 step, struct interpreter_walk **context)
{
	struct interpreter_walk *walk = *context;
	__u64 slot = ruby_state(walk)->locals + step * WORD_BYTES;

	if (step >= ruby_of(&walk->interpreter)->locals.size / WORD_BYTES)
		return 1;
	if (!ruby_try_context(walk, slot))
		return 0;
	ruby_context_slot(walk) = slot;
	return 1;
}
SPLIT_LOOP(ruby_next_local, walk)

/* False if the thread is not one of Ruby's. */
static __always_inline bool ruby_find_context(struct interpreter_walk *walk)
{
	const struct thread_locals *locals = &ruby_of(&walk->interpreter)->locals;
	struct interpreter_walk *context = walk;
	__u64 start = thread_locals_address(walk, locals), slot = ruby_context_slot(walk);

	/* An earlier thread with the same id may have left the hint. */
	if (slot - start < locals->size && ruby_try_context(walk, slot))
		return true;
	ruby_state(walk)->locals = start;
	ruby_state(walk)->context = 0;
	bpf_loop(RUBY_THREAD_LOCALS_MAX, ruby_next_local, &context, 0);
	return ruby_state(walk)->context;
}

/* The ID of an operator of one character is that character. */
static long ruby_next_symbol_table(__u32 step, struct interpreter_walk **context)
{
	struct interpreter_walk *walk = *context;
	__u64 guess = at_most(step, RUBY_SYMBOL_TABLE_GUESSES - 1);
	__u64 table = walk->interpreter.base + ruby_of(&walk->interpreter)->symbol_tables[guess];

	if (!ruby_name_id(walk, table, '+') || walk->name.size != 1 ||
	    (__u8)read_word(walk, walk->name.address) != '+')
		return 0;
	ruby_symbol_table(walk) = table;
	return 1;
}
SPLIT_LOOP(ruby_next_symbol_table, walk)

/* Whether the thread sleeps on its own condition variable, or on a part of its ractor's lock. */
static __always_inline bool ruby_is_parked(struct interpreter_walk *walk, __u64 ractor)
{
	const struct ruby_layout *layout = ruby_layout(walk);
	__u64 thread = ruby_state(walk)->thread;

	if (!walk->futex)
		return false;
	if (walk->futex - ractor < layout->ractor_running)
		return true;
	if (!layout->thread_native)
		return walk->futex - thread < layout->thread_blocking;
	return walk->futex - read_word(walk, thread + layout->thread_native) <
	       RUBY_NATIVE_THREAD_BYTES;
}

/* The flag is the whole process's, so it counts only for the thread that holds the lock. */
static __always_inline bool ruby_collects(struct interpreter_walk *walk, __u64 ractor)
{
	const struct ruby_gc_flag *flag = &ruby_of(&walk->interpreter)->gc;
	const struct ruby_walk *state = ruby_state(walk);
	__u64 vm = read_word(walk, state->thread + RUBY_THREAD_VM);
	__u64 objspace = read_word(walk, vm + flag->vm_objspace);

	return (read_word(walk, objspace + flag->objspace_byte) & flag->mask) &&
	       read_word(walk, ractor + ruby_layout(walk)->ractor_running) == state->context;
}

/*
 * Returns the flags for a wait on the lock or for a collection. A thread parks in the same place
 * to sleep and to wait for the lock, but a sleep has a function that unblocks it. A wait may be
 * sampled as it ends, and from 3.3 the waker has by then cleared that function and raised an
 * interrupt. A thread that returns from a blocking call is never parked to sleep.
 */
VERIFIED_ALONE int ruby_activity(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	const struct ruby_layout *layout = ruby_layout(walk);
	const struct ruby_walk *state = ruby_state(walk);
	__u64 ractor = read_word(walk, state->thread + RUBY_THREAD_RACTOR);
	bool is_blocking = read_word(walk, state->thread + layout->thread_blocking);
	bool was_woken = walk->interpreter.version >= RUBY_VERSION(3, 3) &&
			 (state->interrupts & (RUBY_INTERRUPT_PENDING | RUBY_INTERRUPT_TRAP));

	if (read_word(walk, state->thread + layout->thread_unblock))
		return 0;
	if (ruby_is_parked(walk, ractor))
		return is_blocking || !was_woken ? INTERPRETED_WAITS_FOR_LOCK : 0;
	return !is_blocking && ruby_collects(walk, ractor) ? INTERPRETED_COLLECTS : 0;
}

VERIFIED_ALONE int ruby_name_thread(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	__u64 name = read_word(walk, ruby_state(walk)->thread + ruby_layout(walk)->thread_name);

	if (ruby_text(walk, name, &walk->name))
		name_thread(walk);
	return 0;
}
