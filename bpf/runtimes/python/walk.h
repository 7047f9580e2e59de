/* Walks the frames of one CPython thread. user/runtime/python/layout.c has the layouts. */
#pragma once

#include "runtimes/python/objects.h"
#include "shared/machine.h"

#define PYTHON_THREADS_MAX 16384
#define PYTHON_GIL_WAITERS_MAX 256

/* The same in all builds. */
#define PYTHON_GIL_BYTES 176 /* from its first condition variable to its end */
#define PYTHON_GIL_SWITCH_CONDITION 88
#define PYTHON_COPIES_ITEMS 8
/* A frame with this `owner` or above only marks an entry to the loop, and is on the C stack. */
#define PYTHON_OWNER_NATIVE 3

/* In musl: the list in a condition variable, and the fields of each waiter on it. */
#define MUSL_CONDITION_WAITERS 8
#define MUSL_WAITER_NEXT 8
#define MUSL_WAITER_FUTEX 20

/* Text as little-endian numbers. */
#define PYTHON_WORD_OOTSTRAP 0x7061727473746f6fULL
#define PYTHON_WORD_ADING_PY 0x79702e676e696461ULL
#define PYTHON_WORD_NAME 0x656d616e5fULL /* "_name" */

struct __attribute__((may_alias)) python_scratch {
	struct python_attributes attributes;
	__u64 outermost; /* the last frame that was added */
	__u64 waiter;
};

#define python_scratch_of(walk) ((struct python_scratch *)(walk)->scratch)

/* True if `thread` is this thread's state, and is running Python code. */
static __always_inline bool python_try_thread(struct interpreter_walk *walk, __u64 thread)
{
	const struct python_layout *layout = python_layout(walk);

	/* The id is pthread_self(), which lies this close to only one thread's thread pointer. */
	if (walk->thread_pointer - read_word(walk, thread + layout->thread_id) > THREAD_BLOCK_BYTES)
		return false;
	walk->stack.flags &= ~INTERPRETED_NO_THREAD;
	if (layout->thread_c_frame) {
		walk->c_frame = read_word(walk, thread + layout->thread_c_frame);
		walk->frame = read_word(walk, walk->c_frame + layout->c_frame_frame);
	} else {
		walk->frame = read_word(walk, thread + layout->thread_frame);
	}
	/* From 3.15, this frame lies under all others, even while no code runs. */
	if (layout->thread_base_frame &&
	    walk->frame == read_word(walk, thread + layout->thread_base_frame))
		walk->frame = 0;
	return walk->frame;
}

/* Moves `at` one step through the threads of each interpreter in turn. */
static __always_inline void python_list_thread(struct interpreter_walk *walk, __u32 step,
					       struct thread_hint *at)
{
	const struct python_layout *layout = python_layout(walk);
	__u64 state = walk->interpreter.base + python_of(&walk->interpreter)->state;

	if (at->thread) {
		at->thread = read_word(walk, at->thread + layout->thread_next);
	} else {
		at->instance = read_word(walk, step ? at->instance + layout->interpreter_next
						    : state + layout->runtime_interpreters);
		at->thread = read_word(walk, at->instance + layout->interpreter_threads);
	}
	at->owner = at->thread ? read_word(walk, at->thread + layout->thread_id) : 0;
}

static long python_next_thread(__u32 step, struct interpreter_walk **context)
{
	struct interpreter_walk *walk = *context;

	python_list_thread(walk, step, &walk->listed);
	if (!walk->listed.instance)
		return 1;
	walk->hint.instance = walk->listed.instance;
	if (walk->thread_pointer - walk->listed.owner > THREAD_BLOCK_BYTES ||
	    !python_try_thread(walk, walk->listed.thread))
		return 0;
	walk->hint.thread = walk->listed.thread;
	return 1;
}
SPLIT_LOOP(python_next_thread, walk)

/* A program that embeds libpython may have a copy of the type, which is then the one in use. */
static __always_inline bool python_is_code_type(struct interpreter_walk *walk, __u64 type)
{
	__u64 original = walk->interpreter.base + python_of(&walk->interpreter)->code_type;
	__u64 name = python_layout(walk)->type_name;

	return type == original || read_word(walk, type + name) == read_word(walk, original + name);
}

/* Sets `walk->last_key`. */
VERIFIED_ALONE int python_read_code(struct interpreter_walk *walk, __u64 code)
{
	if (!walk)
		return 0;

	const struct python_layout *layout = python_layout(walk);
	__s32 first_line;
	bool has_size;

	walk->last_code = code;
	walk->last_key = 0;
	if (!python_read_start(walk, code, python_of(&walk->interpreter)->code_bytes) ||
	    !python_is_code_type(walk, python_word(walk, layout->object_type)))
		return 0;
	first_line = (__s32)python_field(walk, layout->code_first_line);
	walk->name.address = python_word(walk, layout->code_name);
	walk->file.address = python_word(walk, layout->code_file);
	walk->lines.address = python_word(walk, layout->code_lines) + layout->bytes_data;
	has_size = read_target(walk, &walk->lines.size, WORD_BYTES,
			       python_word(walk, layout->code_lines) + layout->object_size);
	walk->function.kind = has_size && !walk->lines.size ? PYTHON_TABLE_IS_EMPTY : 0;
	if (python_text(walk, &walk->name) && python_text(walk, &walk->file))
		walk->last_key = function_key(walk, code, first_line);
	return 0;
}

/* A free-threaded build gives each thread but the first a copy of the instructions. */
static __always_inline __u64 python_instructions(struct interpreter_walk *walk, __u64 code)
{
	const struct python_layout *layout = python_layout(walk);
	__u64 copy = layout->code_copies ? (__u32)python_field(walk, layout->frame_copy_index) : 0;

	if (!copy)
		return code + layout->code_instructions;
	return read_word(walk, read_word(walk, code + layout->code_copies) + PYTHON_COPIES_ITEMS +
				       copy * WORD_BYTES);
}

/* Appends the frame that has been read into `walk->words`. */
static __always_inline void python_add_frame(struct interpreter_walk *walk)
{
	const struct python_layout *layout = python_layout(walk);
	struct interpreted_frame *frame = frame_at(walk, walk->stack.depth++);
	__u64 code = python_word(walk, layout->frame_code) & ~PYTHON_REFERENCE_TAGS;

	frame->anchor = 0;
	if (layout->frame_index)
		frame->position = (__s32)python_field(walk, layout->frame_index);
	else
		frame->position = (__s64)(python_word(walk, layout->frame_instruction) -
					  python_instructions(walk, code));
	if (layout->frame_is_entry && (__u8)python_field(walk, layout->frame_is_entry)) {
		frame->anchor = walk->c_frame;
		walk->c_frame = read_word(walk, walk->c_frame + layout->c_frame_previous);
	}
	if (code != walk->last_code)
		python_read_code(walk, code);
	frame->function = walk->last_key;
}

/* Leaves `walk->frame` at 0 only if it reaches the outermost frame. */
VERIFIED_ALONE int python_take_frame(struct interpreter_walk *walk, __u32 step)
{
	if (!walk)
		return 1;

	const struct python_layout *layout = python_layout(walk);
	__u64 address = walk->frame;

	if (!address || walk->stack.depth >= INTERPRETED_DEPTH_MAX)
		return 1;
	/* In a cycle the real callers are unknown, so only the innermost frame is kept. */
	if (has_cycle(walk, step, address)) {
		walk->stack.depth = !!walk->stack.depth;
		return 1;
	}
	if (!python_read_start(walk, address, python_of(&walk->interpreter)->frame_bytes))
		return 1;
	walk->frame = python_word(walk, layout->frame_previous);
	if (!layout->frame_owner ||
	    (__u8)python_field(walk, layout->frame_owner) < PYTHON_OWNER_NATIVE) {
		python_scratch_of(walk)->outermost = address;
		python_add_frame(walk);
	} else if (walk->stack.depth) {
		struct interpreted_frame *entry = frame_at(walk, walk->stack.depth - 1);

		entry->anchor = entry->anchor ?: address;
	}
	return 0;
}

static long python_next_frame(__u32 step, struct interpreter_walk **context)
{
	return python_take_frame(*context, step) ? 1 : 0;
}
SPLIT_LOOP(python_next_frame, walk)

static long python_next_waiter(__u32 step, struct interpreter_walk **context)
{
	struct interpreter_walk *walk = *context;
	__u64 *waiter = &python_scratch_of(walk)->waiter;

	(void)step;
	if (!*waiter || *waiter + MUSL_WAITER_FUTEX == walk->futex)
		return 1;
	*waiter = read_word(walk, *waiter + MUSL_WAITER_NEXT);
	return 0;
}
SPLIT_LOOP(python_next_waiter, walk)

/* In musl a waiter's futex lies on its own stack. What glibc keeps there leads nowhere. */
VERIFIED_ALONE int python_waits_on_list(struct interpreter_walk *walk, __u64 condition)
{
	struct interpreter_walk *context = walk;

	if (!walk)
		return false;
	python_scratch_of(walk)->waiter = read_word(walk, condition + MUSL_CONDITION_WAITERS);
	bpf_loop(PYTHON_GIL_WAITERS_MAX, python_next_waiter, &context, 0);
	return python_scratch_of(walk)->waiter + MUSL_WAITER_FUTEX == walk->futex;
}

/* A thread waits for the GIL if it sleeps on one of the GIL's condition variables or mutexes. */
static __always_inline bool python_waits_for_gil(struct interpreter_walk *walk, __u64 state)
{
	const struct python_layout *layout = python_layout(walk);
	__u64 gil = state + layout->runtime_gil, condition;

	if (!walk->futex)
		return false;
	if (!layout->runtime_gil)
		gil = read_word(walk, walk->hint.instance + layout->interpreter_gil);
	condition = gil + layout->gil_condition;
	return walk->futex - condition < PYTHON_GIL_BYTES ||
	       python_waits_on_list(walk, condition) ||
	       python_waits_on_list(walk, condition + PYTHON_GIL_SWITCH_CONDITION);
}

static __always_inline __u64 python_last_characters(struct interpreter_walk *walk,
						    const struct remote_bytes *text)
{
	return read_word(walk, text->address + text->size - WORD_BYTES);
}

/* A threading.Thread begins in _bootstrap(self) of threading.py, and its name is self._name. */
VERIFIED_ALONE int python_name_thread(struct interpreter_walk *walk)
{
	if (!walk || !walk->last_key ||
	    python_last_characters(walk, &walk->name) != PYTHON_WORD_OOTSTRAP ||
	    python_last_characters(walk, &walk->file) != PYTHON_WORD_ADING_PY)
		return 0;

	__u64 locals = python_scratch_of(walk)->outermost + python_layout(walk)->frame_locals;
	__u64 self = read_word(walk, locals) & ~PYTHON_REFERENCE_TAGS;

	walk->name.address = python_attribute(walk, self, PYTHON_WORD_NAME);
	if ((python_type_flags(walk, python_type(walk, walk->name.address)) &
	     PYTHON_TYPE_IS_TEXT) &&
	    python_text(walk, &walk->name))
		name_thread(walk);
	return 0;
}

static __always_inline void python_walk(struct interpreter_walk *walk)
{
	const struct python_layout *layout = python_layout(walk);
	__u64 state = walk->interpreter.base + python_of(&walk->interpreter)->state;
	struct interpreter_walk *context = walk;
	/* The main thread keeps its name, which is the process's. */
	bool is_main = walk->stack.flags & INTERPRETED_NO_THREAD;

	if (!find_listed_thread(walk, python_list_thread, python_try_thread)) {
		walk->stack.flags = 0;
		return;
	}
	if (!walk->hint.thread || !python_try_thread(walk, walk->hint.thread)) {
		walk->listed.thread = 0;
		bpf_loop(PYTHON_THREADS_MAX, python_next_thread, &context, 0);
		/* The search gave up, so this thread may have frames that were not found. */
		if (!walk->frame && walk->listed.instance)
			walk->stack.flags |= INTERPRETED_CUT;
	}
	bpf_loop(2 * INTERPRETED_DEPTH_MAX + 1, python_next_frame, &context, 0);
	if (walk->frame)
		walk->stack.flags |= INTERPRETED_CUT;
	else if (!is_main)
		python_name_thread(walk);
	if (layout->frame_index)
		walk->stack.flags |= INTERPRETED_NO_ANCHORS;
	if (python_waits_for_gil(walk, state))
		walk->stack.flags |= INTERPRETED_WAITS_FOR_LOCK;
}
