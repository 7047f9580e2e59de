/*
 * Walks PHP's chain of zend_execute_data. user/runtime/php/php.c has the layouts. A frame's
 * position is its line, since each opline holds its own.
 */
#pragma once

#include "runtimes/php/layout.h"
#include "runtimes/walk.h"
#include "shared/machine.h"

/* The same in all versions. */
#define PHP_FRAME_OPLINE 0
#define PHP_FRAME_FUNCTION 24
#define PHP_FRAME_THIS 32
#define PHP_FRAME_CALL_INFO 40
#define PHP_FRAME_PREVIOUS 48
#define PHP_CALL_TOP 0x20000
#define PHP_FUNCTION_TYPE 0
#define PHP_FUNCTION_NAME 8
#define PHP_FUNCTION_SCOPE 16
#define PHP_FUNCTION_ARGUMENTS 40
#define PHP_INTERNAL_FUNCTION 1
#define PHP_USER_FUNCTION 2
#define PHP_EVAL_CODE 4
#define PHP_CLASS_NAME 8
#define PHP_STRING_TYPE 4
#define PHP_STRING_LENGTH 16
#define PHP_STRING_TEXT 24
#define PHP_TYPE_MASK 15
#define PHP_TYPE_NULL 1
#define PHP_TYPE_STRING 6
#define PHP_VALUE_TYPE 8
#define PHP_OPLINE_RESULT 16
#define PHP_OPLINE_EXTENDED_VALUE 20
#define PHP_OPLINE_LINE 24
#define PHP_OPLINE_OPCODE 28
#define PHP_OPLINE_BYTES 32
#define PHP_FRAMELESS_OPCODES 4
/* Every field that is used lies within these sizes, and no such function is smaller. */
#define PHP_INTERNAL_FUNCTION_BYTES 48
#define PHP_USER_FUNCTION_BYTES 184

/* Where GCC's builds keep the running frame and its opline. */
#ifdef BD_ARM64
#define PHP_REGISTER_FRAME 27
#define PHP_REGISTER_OPLINE 28
#else
#define PHP_REGISTER_FRAME 14
#define PHP_REGISTER_OPLINE 15
#endif

/* What a frame's function turns out to be. */
enum php_code {
	PHP_CODE_UNREADABLE,
	PHP_CODE_USER,
	PHP_CODE_INTERNAL,
	PHP_CODE_FIBER, /* the bottom of a fiber's frames */
	PHP_CODE_DUMMY, /* it runs nothing, and backtraces leave it out too */
};

/* It lies in the walk's `scratch`. */
struct __attribute__((may_alias)) php_walk {
	__u64 code, oplines, oplines_size; /* of the function at `last_code` */
	__u64 callee;			   /* the frame that was taken last */
	__u64 generator;		   /* the next one in a chain of `yield from`, or 0 */
	__u64 marks;			   /* for the next frame that is added */
	__u64 is_rooted;		   /* C code has called the frame that was taken last */
};

static __always_inline struct php_walk *php_state(struct interpreter_walk *walk)
{
	return (struct php_walk *)walk->scratch;
}

static __always_inline const struct php_layout *php_layout(struct interpreter_walk *walk)
{
	return &php_of(&walk->interpreter)->layout;
}

/* Picks a field from what has been read into `walk->words`. The caller cuts it to its size. */
static __always_inline __u64 php_field(struct interpreter_walk *walk, __u64 offset)
{
	return walk->words[at_most(offset, PHP_USER_FUNCTION_BYTES) / WORD_BYTES] >>
	       offset % WORD_BYTES * 8;
}

static __always_inline bool php_text(struct interpreter_walk *walk, struct remote_bytes *text,
				     __u64 string)
{
	if (!read_target(walk, walk->words, PHP_STRING_TEXT, string))
		return false;
	*text = (struct remote_bytes){string + PHP_STRING_TEXT,
				      .size = php_field(walk, PHP_STRING_LENGTH)};
	return (php_field(walk, PHP_STRING_TYPE) & PHP_TYPE_MASK) == PHP_TYPE_STRING;
}

/* Tells what the function in `walk->words` is. */
static __always_inline enum php_code php_classify(struct interpreter_walk *walk)
{
	__u8 type = php_field(walk, PHP_FUNCTION_TYPE);

	if (type == PHP_USER_FUNCTION || type == PHP_EVAL_CODE)
		return php_field(walk, php_layout(walk)->function_oplines) ? PHP_CODE_USER
									   : PHP_CODE_DUMMY;
	if (type != PHP_INTERNAL_FUNCTION)
		return PHP_CODE_UNREADABLE;
	if (php_field(walk, PHP_FUNCTION_NAME))
		return PHP_CODE_INTERNAL;
	/* The other one without a name takes the arguments for a class with no constructor. */
	return php_field(walk, PHP_FUNCTION_ARGUMENTS) ? PHP_CODE_DUMMY : PHP_CODE_FIBER;
}

/* Sets `walk->last_key`, and what php_walk keeps of the function. */
VERIFIED_ALONE int php_read_function(struct interpreter_walk *walk, __u64 function)
{
	if (!walk)
		return 0;

	const struct php_layout *layout = php_layout(walk);
	struct php_walk *state = php_state(walk);
	__u64 name, scope, file = 0;
	__s32 first_line = 0;

	walk->last_code = function;
	walk->last_key = state->oplines_size = 0;
	/* An internal function is smaller, and may end its mapping. */
	if (!read_target(walk, walk->words, PHP_USER_FUNCTION_BYTES, function) &&
	    (!read_target(walk, walk->words, PHP_INTERNAL_FUNCTION_BYTES, function) ||
	     (__u8)php_field(walk, PHP_FUNCTION_TYPE) != PHP_INTERNAL_FUNCTION))
		walk->words[0] = 0;
	state->code = php_classify(walk);
	name = php_field(walk, PHP_FUNCTION_NAME);
	scope = name ? php_field(walk, PHP_FUNCTION_SCOPE) : 0;
	if (state->code == PHP_CODE_USER) {
		state->oplines = php_field(walk, layout->function_oplines);
		state->oplines_size =
			(__u64)(__u32)php_field(walk, layout->function_count) * PHP_OPLINE_BYTES;
		file = php_field(walk, layout->function_file);
		first_line = (__s32)php_field(walk, layout->function_first_line);
	} else if (state->code != PHP_CODE_INTERNAL) {
		return 0;
	}
	walk->function.kind = name ? PHP_KIND_FUNCTION : PHP_KIND_SCRIPT;
	walk->file = walk->scope = walk->lines = (struct remote_bytes){0};
	if (php_text(walk, &walk->name, name ?: file) &&
	    (!file || php_text(walk, &walk->file, file)) &&
	    (!scope || php_text(walk, &walk->scope, read_word(walk, scope + PHP_CLASS_NAME))))
		walk->last_key = function_key(walk, function, first_line);
	return 0;
}

static __always_inline void php_add_frame(struct interpreter_walk *walk, __u64 key, __u64 position,
					  __u64 marks)
{
	if (walk->stack.depth >= INTERPRETED_DEPTH_MAX) {
		walk->stack.flags |= INTERPRETED_CUT;
		return;
	}
	*frame_at(walk, walk->stack.depth++) = (struct interpreted_frame){
		.function = key, .anchor = marks | php_state(walk)->marks, .position = position};
	php_state(walk)->marks = 0;
}

/*
 * From 8.4, functions such as preg_match() run without a frame, and only their caller's opline,
 * which is in `walk->words`, tells of them. While an observer watches them they do have one:
 * `callee`.
 */
static __always_inline void php_add_frameless(struct interpreter_walk *walk, __u64 frame,
					      __u64 callee)
{
	__u64 table = walk->interpreter.base + php_of(&walk->interpreter)->frameless_functions;
	__u32 index = php_field(walk, PHP_OPLINE_EXTENDED_VALUE);
	__u32 result = php_field(walk, PHP_OPLINE_RESULT);
	__u64 function = read_word(walk, read_word(walk, table) + index * WORD_BYTES);
	bool has_result = (__u8)read_word(walk, frame + result + PHP_VALUE_TYPE) != PHP_TYPE_NULL;

	if (function == callee)
		return;
	php_read_function(walk, function);
	php_add_frame(walk, walk->last_key, 0, PHP_FRAMELESS | (has_result ? PHP_HAS_RESULT : 0));
}

/* Adds a frame of the user function that was read last. `callee` was read before it. */
static __always_inline void php_add_user_frame(struct interpreter_walk *walk, __u64 frame,
					       __u64 opline, __u64 callee, __u64 marks)
{
	const struct php_walk *state = php_state(walk);
	__u64 key = walk->last_key, first_frameless = php_layout(walk)->frameless_opcode;
	__u32 line = 0;

	/* Until a frame has saved an opline, it holds whatever was in its place before. */
	if (opline - state->oplines < state->oplines_size &&
	    !((opline - state->oplines) % PHP_OPLINE_BYTES) &&
	    read_target(walk, walk->words, PHP_OPLINE_BYTES, opline)) {
		line = php_field(walk, PHP_OPLINE_LINE);
		if (first_frameless && !(marks & PHP_DELEGATES) &&
		    (__u8)php_field(walk, PHP_OPLINE_OPCODE) - first_frameless <
			    PHP_FRAMELESS_OPCODES)
			php_add_frameless(walk, frame, callee);
	}
	php_add_frame(walk, key, line, marks);
}

/* Adds the frame at `address`, which has been read into `walk->words`. */
VERIFIED_ALONE int php_add_call(struct interpreter_walk *walk, __u64 address, __u64 marks)
{
	if (!walk)
		return 0;

	struct php_walk *state = php_state(walk);
	__u64 function = php_field(walk, PHP_FRAME_FUNCTION), callee = walk->last_code;
	__u64 opline = php_field(walk, PHP_FRAME_OPLINE);
	__u64 live_opline = walk->registers[PHP_REGISTER_OPLINE];
	bool is_top = !marks && (php_field(walk, PHP_FRAME_CALL_INFO) & PHP_CALL_TOP);

	if (function != walk->last_code)
		php_read_function(walk, function);
	if (state->code == PHP_CODE_FIBER) {
		state->marks = PHP_RESUMES;
	} else if (state->code == PHP_CODE_USER) {
		/* The running frame saves its opline only where that may be needed. */
		if (address == walk->registers[PHP_REGISTER_FRAME] && !walk->stack.depth &&
		    live_opline - state->oplines < state->oplines_size)
			opline = live_opline;
		php_add_user_frame(walk, address, opline, callee, is_top ? PHP_ENTERS_LOOP : marks);
	} else if (state->code != PHP_CODE_DUMMY) {
		/* zend_call_function() is there, whichever kind an unreadable function is. */
		php_add_frame(walk, walk->last_key, 0, is_top ? PHP_CALLED_BY_C : marks);
	}
	return 0;
}

static __always_inline bool php_read_frame(struct interpreter_walk *walk, __u64 address)
{
	return read_target(walk, walk->words, PHP_FRAME_PREVIOUS + WORD_BYTES, address);
}

/*
 * One placeholder frame stands for all the generators that have delegated to the running one. They
 * are linked from the outermost inwards. Returns false if the chain is broken.
 */
static __always_inline bool php_take_generator(struct interpreter_walk *walk)
{
	const struct php_layout *layout = php_layout(walk);
	struct php_walk *state = php_state(walk);
	__u64 frame, parent;

	if (!read_target(walk, &frame, WORD_BYTES, state->generator + layout->generator_frame) ||
	    !read_target(walk, &parent, WORD_BYTES, state->generator + layout->generator_parent))
		return false;
	state->generator = frame == state->callee ? 0 : parent;
	if (!state->generator || !frame)
		return true;
	if (!php_read_frame(walk, frame))
		return false;
	php_add_call(walk, frame, PHP_DELEGATES);
	return true;
}

/* Leaves both `walk->frame` and the generator at 0 only if it reaches the outermost frame. */
VERIFIED_ALONE int php_take_frame(struct interpreter_walk *walk, __u32 step)
{
	if (!walk)
		return 1;

	struct php_walk *state = php_state(walk);
	__u64 address = state->generator ?: walk->frame;

	if (!address || (walk->stack.flags & INTERPRETED_CUT))
		return 1;
	/* In a cycle the real callers are unknown, so only the innermost frame is kept. */
	if (has_cycle(walk, step, address)) {
		walk->stack.depth = !!walk->stack.depth;
		return 1;
	}
	if (state->generator)
		return !php_take_generator(walk);
	if (!php_read_frame(walk, address))
		return 1;
	walk->frame = php_field(walk, PHP_FRAME_PREVIOUS);
	if (php_field(walk, PHP_FRAME_FUNCTION)) {
		state->callee = address;
		state->is_rooted = php_field(walk, PHP_FRAME_CALL_INFO) & PHP_CALL_TOP;
		php_add_call(walk, address, 0);
	} else if (php_field(walk, PHP_FRAME_THIS) ==
		   address - php_layout(walk)->generator_placeholder) {
		state->generator = php_field(walk, PHP_FRAME_THIS);
	}
	return 0;
}

static long php_next_frame(__u32 step, struct interpreter_walk **context)
{
	return php_take_frame(*context, step) ? 1 : 0;
}
SPLIT_LOOP(php_next_frame, walk)

/* There is one chain in a process. User space tells from the native frames whose thread it is. */
static __always_inline void php_walk(struct interpreter_walk *walk)
{
	const struct php_interpreter *php = php_of(&walk->interpreter);
	bool is_main = walk->stack.flags & INTERPRETED_NO_THREAD;
	struct interpreter_walk *context = walk;

	*php_state(walk) = (struct php_walk){0};
	walk->stack.flags = 0;
	walk->frame =
		read_word(walk, walk->interpreter.base + php->globals + php->layout.globals_frame);
	if (!walk->frame)
		return;
	bpf_loop(2 * INTERPRETED_DEPTH_MAX + 1, php_next_frame, &context, 0);
	if (walk->frame || php_state(walk)->generator) {
		walk->stack.flags |= INTERPRETED_CUT;
	} else if (walk->stack.depth && !walk->stack.flags && !php_state(walk)->is_rooted) {
		/* While it optimises or stores a script, opcache puts in a chain that it made up.
		 */
		walk->stack.depth = 0;
		walk->stack.flags |= INTERPRETED_CUT;
	}
	if (is_main && (walk->stack.depth || walk->stack.flags))
		walk->stack.flags |= PHP_MAIN_THREAD;
	*(struct php_landmarks *)walk->stack.own = php->landmarks;
}
