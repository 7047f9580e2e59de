/* Walks the frames of one CPython thread. user/runtime/python/python.c has the layouts. */
#pragma once

#include "runtimes/python/layout.h"
#include "runtimes/walk.h"
#include "shared/machine.h"

#define PYTHON_THREADS_MAX 16384

/* The same in all versions. */
#define PYTHON_OBJECT_TYPE 8
#define PYTHON_OBJECT_SIZE 16
#define PYTHON_TYPE_NAME 24
#define PYTHON_BYTES_DATA 32
#define PYTHON_TEXT_STATE 32
#define PYTHON_TEXT_KIND(state) ((state) >> 2 & 7)
#define PYTHON_TEXT_COMPACT (1 << 5)
#define PYTHON_TEXT_ASCII (1 << 6)
#define PYTHON_GIL_BYTES 208
/* A frame with this `owner` or above only marks an entry to the loop, and is on the C stack. */
#define PYTHON_OWNER_NATIVE 3
#define PYTHON_REFERENCE_TAGS 3ULL
/* Every field that is used lies within these sizes, and no such object is smaller. */
#define PYTHON_FRAME_BYTES_MAX 112
#define PYTHON_CODE_BYTES 160

static __always_inline const struct python_layout *python_layout(struct interpreter_walk *walk)
{
	return &python_of(&walk->interpreter)->layout;
}

/* These two pick a field from what has been read into `walk->words`. */
static __always_inline __u64 python_word(struct interpreter_walk *walk, __u64 offset)
{
	return walk->words[at_most(offset, PYTHON_CODE_BYTES) / WORD_BYTES];
}

static __always_inline __u64 python_field(struct interpreter_walk *walk, __u64 offset)
{
	return python_word(walk, offset) >> offset % WORD_BYTES * 8;
}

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

static __always_inline bool python_text(struct interpreter_walk *walk, struct remote_bytes *text)
{
	const struct python_layout *layout = python_layout(walk);
	__u64 state;

	if (!read_target(walk, walk->words, PYTHON_TEXT_STATE + WORD_BYTES, text->address))
		return false;
	state = python_word(walk, PYTHON_TEXT_STATE);
	text->width = PYTHON_TEXT_KIND(state);
	text->size = python_word(walk, PYTHON_OBJECT_SIZE) * text->width;
	text->address +=
		state & PYTHON_TEXT_ASCII ? layout->ascii_characters : layout->compact_characters;
	return state & PYTHON_TEXT_COMPACT;
}

/* A program that embeds libpython may have a copy of the type, which is then the one in use. */
static __always_inline bool python_is_code_type(struct interpreter_walk *walk, __u64 type)
{
	__u64 original = walk->interpreter.base + python_of(&walk->interpreter)->code_type;

	return type == original || read_word(walk, type + PYTHON_TYPE_NAME) ==
					   read_word(walk, original + PYTHON_TYPE_NAME);
}

/* Sets `walk->last_key`. */
VERIFIED_ALONE int python_read_code(struct interpreter_walk *walk, __u64 code)
{
	if (!walk)
		return 0;

	const struct python_layout *layout = python_layout(walk);
	__s32 first_line;

	walk->last_code = code;
	walk->last_key = 0;
	if (!read_target(walk, walk->words, PYTHON_CODE_BYTES, code) ||
	    !python_is_code_type(walk, python_word(walk, PYTHON_OBJECT_TYPE)))
		return 0;
	first_line = (__s32)python_field(walk, layout->code_first_line);
	walk->name.address = python_word(walk, layout->code_name);
	walk->file.address = python_word(walk, layout->code_file);
	walk->lines.address = python_word(walk, layout->code_lines) + PYTHON_BYTES_DATA;
	walk->lines.size =
		read_word(walk, python_word(walk, layout->code_lines) + PYTHON_OBJECT_SIZE);
	if (python_text(walk, &walk->name) && python_text(walk, &walk->file))
		walk->last_key = function_key(walk, code, first_line);
	return 0;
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
		frame->position = (__s64)(python_word(walk, layout->frame_instruction) - code -
					  layout->code_instructions);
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
	/* The read stops at the last field needed, since the frame may end its mapping. */
	__u64 last_field = layout->frame_index | layout->frame_is_entry | layout->frame_owner;

	if (!address || walk->stack.depth >= INTERPRETED_DEPTH_MAX)
		return 1;
	/* In a cycle the real callers are unknown, so only the innermost frame is kept. */
	if (has_cycle(walk, step, address)) {
		walk->stack.depth = !!walk->stack.depth;
		return 1;
	}
	if (!read_target(walk, walk->words, at_most((last_field | 7) + 1, PYTHON_FRAME_BYTES_MAX),
			 address))
		return 1;
	walk->frame = python_word(walk, layout->frame_previous);
	if (!layout->frame_owner ||
	    (__u8)python_field(walk, layout->frame_owner) < PYTHON_OWNER_NATIVE) {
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

/* A thread waits for the GIL if it sleeps on one of the GIL's condition variables or mutexes. */
static __always_inline bool python_waits_for_gil(struct interpreter_walk *walk, __u64 state)
{
	const struct python_layout *layout = python_layout(walk);
	__u64 gil = state + layout->runtime_gil;

	if (!walk->futex)
		return false;
	if (!layout->runtime_gil)
		gil = read_word(walk, walk->hint.instance + layout->interpreter_gil);
	return walk->futex - gil < PYTHON_GIL_BYTES;
}

static __always_inline void python_walk(struct interpreter_walk *walk)
{
	const struct python_layout *layout = python_layout(walk);
	__u64 state = walk->interpreter.base + python_of(&walk->interpreter)->state;
	struct interpreter_walk *context = walk;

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
	if (layout->frame_index)
		walk->stack.flags |= INTERPRETED_NO_ANCHORS;
	if (python_waits_for_gil(walk, state))
		walk->stack.flags |= INTERPRETED_WAITS_FOR_LOCK;
}
