/*
 * Finds the JavaScript frames of one thread, and reports the function and the code of each. V8's
 * frames are on the native stack, which user space unwinds exactly. The walk only has to cover
 * them, and it does no harm if it also reports stale ones.
 *
 * It follows frame pointers. Where a library has used that register for something else, it scans
 * the stack for what looks like a frame.
 */
#pragma once

#include "runtimes/v8/code.h"

#define V8_STEPS_MAX 32768
#define V8_FUNCTION_BYTES 40
#define V8_FUNCTION_TYPES 17
#define V8_FRAME_BYTES_MAX (1 << 20)
#define V8_SCANNED_BYTES_MAX (256 * 1024ULL)
#define V8_CHUNK_WORDS (INTERPRETED_TEXT_MAX / WORD_BYTES)
/* How far under a frame pointer the frame's pc is looked for. */
#define V8_SEARCHED_BYTES_MAX 2048
#define V8_ADDRESS_MIN (1 << 16)

#define V8_ENTRY_FRAME 1
#define V8_CONSTRUCT_ENTRY_FRAME 2
#define V8_FRAME_TYPES 64
/* An entry frame has the pointer of the frame in which JavaScript last called C++, or 0. */
#ifdef BD_ARM64
#define V8_ENTRY_NEXT_EXIT (-24)
#define V8_INSTRUCTION_ALIGNMENT 4
#else
#define V8_ENTRY_NEXT_EXIT (-64)
#define V8_INSTRUCTION_ALIGNMENT 1
#endif

enum v8_stage {
	V8_ENTER,
	V8_READ_FUNCTION,
	V8_LEAVE,
	V8_SCAN,
	V8_DONE,
};

static __always_inline bool v8_is_link(__u64 from, __u64 to)
{
	return to % WORD_BYTES == 0 && to - from - 1 < V8_FRAME_BYTES_MAX;
}

static __always_inline void v8_scan_from(struct v8_walk *v8, __u64 address)
{
	if (address > v8->now.scan)
		v8->now.scan = address & ~(WORD_BYTES - 1);
	v8->now.stage = V8_SCAN;
}

/* The chain is broken. The last link of one that is still in C++ may have been no link. */
static __always_inline void v8_lose_chain(struct v8_walk *v8)
{
	v8_scan_from(v8, v8->now.is_in_script ? v8->now.low : v8->now.older_low);
}

/* Looks through one chunk of the stack for a frame pointer that is saved above a context. */
VERIFIED_ALONE int v8_scan(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	struct v8_walk *v8 = v8_walk_of(walk);
	__u64 from = v8->now.scan, end = (from | (INTERPRETED_TEXT_MAX - 1)) + 1;
	__u64 size = at_most(end - from, INTERPRETED_TEXT_MAX);

	if (from >= v8->now.top) {
		v8->now.stage = V8_DONE;
		return 0;
	}
	v8->now.scan = end;
	if (!read_target(walk, walk->words, size + WORD_BYTES, from - WORD_BYTES))
		return 0;
	for (__u64 i = 0; i < V8_CHUNK_WORDS && i * WORD_BYTES < size; i++) {
		__u64 fp = from + i * WORD_BYTES;

		if (!v8_is_object(walk->words[i]) || !v8_is_link(fp, walk->words[i + 1]))
			continue;
		v8->now.fp = fp;
		v8->now.scan = fp + WORD_BYTES;
		v8->now.low = v8->now.older_low = walk->registers[REGISTER_SP];
		v8->now.pc = v8->now.pc_was_saved = v8->now.is_in_script = 0;
		v8->now.callee_is_typed = false;
		v8->now.was_scanned = true;
		v8->now.stage = V8_ENTER;
		break;
	}
	return 0;
}

/* Looks through one chunk of the frame for the next word that may be an address in code. */
VERIFIED_ALONE int v8_search_words(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	struct v8_walk *v8 = v8_walk_of(walk);
	__u64 size = at_most(v8->now.words_end - v8->now.word, INTERPRETED_TEXT_MAX);
	__u64 from = v8->now.word, lowest = V8_ADDRESS_MIN, span = V8_ADDRESS_MASK;

	/* The hint is the code that this thread was last seen to run. */
	if (walk->hint.instance) {
		lowest = walk->hint.instance - V8_CODE_RANGE;
		span = 2 * V8_CODE_RANGE;
	}
	v8->now.word += size;
	if (!read_target(walk, walk->words, size, from))
		return 0;
	for (__u64 i = 0; i < V8_CHUNK_WORDS && i * WORD_BYTES < size; i++) {
		__u64 word = walk->words[i];

		/* Small integers have a lower half of 0. */
		if (word - lowest >= span || !(__u32)word || word % V8_INSTRUCTION_ALIGNMENT)
			continue;
		v8->now.word = from + (i + 1) * WORD_BYTES;
		v8->now.address = word < V8_ADDRESS_MIN ? 0 : word;
		break;
	}
	return 0;
}

VERIFIED_ALONE int v8_enter(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	struct v8_walk *v8 = v8_walk_of(walk);

	v8->subject.shared = v8->now.found = v8->now.baseline_offsets = 0;
	v8->now.stage = V8_READ_FUNCTION;
	if (!v8_is_link(v8->now.low - WORD_BYTES, v8->now.fp) ||
	    !read_target(walk, v8->slots, sizeof(v8->slots),
			 v8->now.fp + 2 * WORD_BYTES - sizeof(v8->slots))) {
		v8->now.fp = v8->now.low;
		v8_lose_chain(v8);
	}
	v8->now.address = v8->now.pc;
	return 0;
}

/* Whether the frame has already pushed the word at that offset. */
static __always_inline bool v8_has_slot(const struct v8_walk *v8, int offset)
{
	return v8->now.fp + offset >= v8->now.low;
}

static __always_inline void v8_look_up_link(struct interpreter_walk *walk)
{
#ifdef BD_ARM64
	v8_walk_of(walk)->now.address = walk->registers[REGISTER_LINK] & V8_ADDRESS_MASK;
#else
	(void)walk;
#endif
}

/*
 * Code without a frame may have been called from the first frame of JavaScript: a builtin, a C
 * function, or another function's prologue. That frame's own pc is then somewhere below it.
 */
static __always_inline void v8_begin_search(struct interpreter_walk *walk)
{
	struct v8_walk *v8 = v8_walk_of(walk);

	if (v8->now.pc_was_saved && v8->now.found)
		return;
	v8->now.word = v8->now.low;
	v8->now.words_end = v8->now.fp + V8_FRAME_FUNCTION;
	if (v8->now.found && v8->now.words_end > v8->now.word + 4 * WORD_BYTES)
		v8->now.words_end = v8->now.word + 4 * WORD_BYTES;
	if (v8->now.words_end > v8->now.word + V8_SEARCHED_BYTES_MAX)
		v8->now.word = v8->now.words_end - V8_SEARCHED_BYTES_MAX;
	v8_look_up_link(walk);
}

VERIFIED_ALONE int v8_read_function(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	const struct v8_layout *layout = v8_layout(walk);
	struct v8_walk *v8 = v8_walk_of(walk);
	int type, identity;

	v8->now.stage = V8_LEAVE;
	/* Optimized code knows its function. */
	if (v8->now.pc_was_saved && (v8->now.found & V8_FOUND_OPTIMIZED)) {
		v8->now.is_in_script = true;
		return 0;
	}
	/* Baseline code may have called a builtin to fill in its frame. */
	if (!v8_has_slot(v8, V8_FRAME_FUNCTION))
		v8_look_up_link(walk);
	if (!v8_has_slot(v8, V8_FRAME_FUNCTION) || !v8_is_object(v8_slot(v8, V8_FRAME_CONTEXT)) ||
	    !v8_is_object(v8_slot(v8, V8_FRAME_FUNCTION)))
		return 0;
	type = v8_read_typed(walk, v8_slot(v8, V8_FRAME_FUNCTION), V8_FUNCTION_BYTES);
	if ((__u32)type - layout->first_function_type >= V8_FUNCTION_TYPES) {
		if (type != V8_NO_TYPE && (v8->now.is_in_script || !v8->now.was_scanned))
			v8_report(walk, V8_BUILTIN, 0, 0);
		return 0;
	}
	identity = v8_identify(walk, v8_word(walk, layout->function_shared));
	if (identity == V8_NO_SCRIPT)
		v8_report(walk, V8_BUILTIN, 0, 0);
	if (identity == V8_UNREADABLE)
		return 0;
	v8->subject = v8->inlined;
	if (!v8->now.is_in_script)
		v8_begin_search(walk);
	v8->now.is_in_script = true;
	return 0;
}

/* Reports the frame's function, with the tables that its position needs. */
VERIFIED_ALONE int v8_report_function(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	const struct v8_layout *layout = v8_layout(walk);
	struct v8_walk *v8 = v8_walk_of(walk);
	struct v8_subject *subject = &v8->inlined;
	__u64 offset = v8_slot(v8, V8_FRAME_BYTECODE_OFFSET);
	enum v8_fact fact = v8->now.found & V8_FOUND_BASELINE ? V8_BASELINE : V8_INTERPRETED;
	__s64 position = -1;

	*subject = v8->subject;
	subject->bytecode = v8_slot(v8, V8_FRAME_BYTECODE);
	if (!v8_has_slot(v8, V8_FRAME_BYTECODE_OFFSET)) {
		subject->bytecode = 0;
	} else if (v8_read_typed(walk, subject->bytecode, layout->bytecode_data) !=
		   layout->bytecode_type) {
		fact = V8_OPTIMIZED;
	} else if (fact == V8_BASELINE ? v8->now.baseline_offsets : !(__u32)offset) {
		/* V8 makes this table only when it needs it. */
		subject->positions = v8_word(walk, layout->bytecode_positions);
		subject->offsets = v8->now.baseline_offsets;
		subject->key = mix(mix(subject->key, subject->positions), subject->offsets) | 1;
		position = fact == V8_BASELINE ? (__s64)v8->now.baseline_offset
					       : v8_integer(offset) + 1LL - layout->bytecode_data;
	}
	v8_report(walk, fact, subject->key, position);
	v8_begin_function(walk);
	return 0;
}

/* Moves on to the frame's caller. From an entry frame, that skips the C++ which called it. */
VERIFIED_ALONE int v8_leave(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	struct v8_walk *v8 = v8_walk_of(walk);
	__u64 marker = v8_slot(v8, V8_FRAME_CONTEXT), next = v8_slot(v8, 0);

	if (v8->subject.shared)
		v8_report_function(walk);
	/* Most of what a scan finds is no frame. */
	if (v8->now.was_scanned && !v8->now.is_in_script) {
		v8->now.stage = V8_SCAN;
		return 0;
	}
	v8->now.pc = v8_slot(v8, 8) & V8_ADDRESS_MASK;
	v8->now.pc_was_saved = true;
	v8->now.older_low = v8->now.low;
	v8->now.low = v8->now.fp + 2 * WORD_BYTES;
	v8->now.stage = V8_ENTER;
	if (v8->now.is_in_script && v8->now.callee_is_typed &&
	    (marker == 2 * V8_ENTRY_FRAME || marker == 2 * V8_CONSTRUCT_ENTRY_FRAME)) {
		next = v8_slot(v8, V8_ENTRY_NEXT_EXIT);
		v8->now.pc = 0;
		/* A scan may have found stale frames, with the true ones still to come. */
		if (!next && !v8->now.was_scanned)
			v8->now.stage = V8_DONE;
	}
	v8->now.callee_is_typed = marker % 2 == 0 && marker < 2 * V8_FRAME_TYPES;
	v8->now.fp = next;
	return 0;
}

static long v8_step(__u32 step, struct interpreter_walk **context)
{
	struct interpreter_walk *walk = *context;
	struct v8_walk *v8 = v8_walk_of(walk);

	(void)step;
	if (v8->now.is_mute)
		v8->now.tables_left = v8->now.function_key = v8->now.code_key = 0;
	if (v8->now.tables_left)
		v8_send_piece(walk);
	else if (v8->now.function_key)
		v8_continue_function(walk);
	else if (v8->now.code_key)
		v8_continue_code(walk);
	else if (walk->stack.flags & INTERPRETED_CUT)
		return 1; /* NOLINT(bugprone-branch-clone): the order is that of urgency */
	else if (v8->now.address)
		v8_find_code(walk);
	else if (v8->now.word < v8->now.words_end)
		v8_search_words(walk);
	else if (v8->now.stage == V8_ENTER)
		v8_enter(walk);
	else if (v8->now.stage == V8_READ_FUNCTION)
		v8_read_function(walk);
	else if (v8->now.stage == V8_LEAVE)
		v8_leave(walk);
	else if (v8->now.stage == V8_SCAN)
		v8_scan(walk);
	else
		return 1;
	return 0;
}
SPLIT_LOOP(v8_step, walk)

/* A stack ends under the initial stack pointer or under its thread's pointer. */
static __always_inline __u64 v8_stack_top(const struct interpreter_walk *walk, __u64 sp)
{
	__u64 size = V8_SCANNED_BYTES_MAX;

	if (walk->initial_sp - sp < size)
		size = walk->initial_sp - sp;
	if (walk->thread_pointer - sp < size)
		size = walk->thread_pointer - sp;
	return sp + size;
}

static __always_inline void v8_walk(struct interpreter_walk *walk)
{
	struct v8_walk *v8 = v8_walk_of(walk);
	struct interpreter_walk *context = walk;

	__builtin_memset(&v8->now, 0, sizeof(v8->now));
	v8->now.fp = walk->registers[REGISTER_FP];
	v8->now.pc = walk->registers[REGISTER_PC];
	v8->now.low = v8->now.older_low = walk->registers[REGISTER_SP];
	v8->now.top = v8_stack_top(walk, v8->now.low);
	walk->stack.flags = 0;
	bpf_loop(V8_STEPS_MAX, v8_step, &context, 0);
	if (v8->now.stage != V8_DONE)
		walk->stack.flags |= INTERPRETED_CUT;
}
