/*
 * Walks the control frames of one Ruby thread or fiber. user/runtime/ruby/ruby.c has the layouts.
 *
 * Naming a frame takes searches of its own: outwards from a block to its method, and before 3.3
 * through a class's variables. So that no loops nest, the walk is one loop over phases.
 */
#pragma once

#include "runtimes/memos.h"
#include "runtimes/ruby/thread.h"

#define RUBY_STEPS_MAX (32 * INTERPRETED_DEPTH_MAX)
#define RUBY_CLASS_VARIABLES_MAX 256

/* The same in all versions. */
#define RUBY_FRAME_PC 0
#define RUBY_FRAME_ISEQ 16
#define RUBY_FRAME_ENVIRONMENT 32
#define RUBY_MAGIC_MASK 0x7fff0001
#define RUBY_MAGIC_METHOD 0x11110001
#define RUBY_MAGIC_BLOCK 0x22220001
#define RUBY_MAGIC_CLASS 0x33330001
#define RUBY_MAGIC_TOP 0x44440001
#define RUBY_MAGIC_CFUNC 0x55550001
#define RUBY_MAGIC_IFUNC 0x66660001
#define RUBY_MAGIC_EVAL 0x77770001
#define RUBY_MAGIC_RESCUE 0x78880001
#define RUBY_MAGIC_DUMMY 0x79990001
#define RUBY_FLAG_LOCAL 0x2
#define RUBY_FLAG_FINISH 0x20
#define RUBY_ISEQ_BODY 16
#define RUBY_ISEQ_TOP 0
#define RUBY_ISEQ_RESCUE 4 /* that of `ensure` follows */
#define RUBY_ISEQ_EVAL 6
#define RUBY_ISEQ_MAIN 7
#define RUBY_BODY_TYPE 0
#define RUBY_BODY_PATH 64
#define RUBY_BODY_LABEL 80
#define RUBY_SVAR_METHOD 8
#define RUBY_METHOD_DEFINITION 16
#define RUBY_METHOD_OWNER 32
#define RUBY_DEFINITION_FUNCTION 8
#define RUBY_DEFINITION_ID 32
#define RUBY_DEFINITION_SERIAL 40

/* Only in 3.1, where a class's variables are in a hash table. */
#define RUBY_CLASS_EXTENSION 24
#define RUBY_EXTENSION_TABLE 8
#define RUBY_TABLE_START 32
#define RUBY_TABLE_BOUND 40
#define RUBY_TABLE_ENTRIES 48
#define RUBY_ENTRY_BYTES 24 /* a hash, a key and a value */

/* Only in 3.2, where a chain of shapes names them. */
#define RUBY_CLASS_VALUES 32
#define RUBY_SHAPE_BYTES 32
#define RUBY_SHAPE_NAME 8
#define RUBY_SHAPE_COUNT 16
#define RUBY_SHAPE_TYPE 24
#define RUBY_SHAPE_PARENT 28
#define RUBY_SHAPE_OF_VARIABLE 1

/* The first eight bytes of "__classpath__" and of "__attached__". */
#define RUBY_CLASSPATH_WORD 0x707373616c635f5f
#define RUBY_ATTACHED_WORD 0x6863617474615f5f

/* Each phase has a function, which returns the next. */
enum ruby_phase {
	RUBY_END,
	RUBY_FRAME,
	RUBY_ENVIRONMENT,
	RUBY_METHOD,
	RUBY_BODY,
	RUBY_CLASS,
	RUBY_VARIABLE,
	RUBY_NAME,
};

/* What lies at an environment pointer, and just under it. */
struct ruby_environment {
	__u64 method, outer, flags;
};

static __always_inline struct ruby_environment ruby_read_environment(struct interpreter_walk *walk,
								     __u64 pointer)
{
	read_target(walk, walk->words, 3 * WORD_BYTES, pointer - 2 * WORD_BYTES);
	return (struct ruby_environment){walk->words[0], walk->words[1] & ~3ULL, walk->words[2]};
}

static __always_inline struct interpreted_frame *ruby_last_frame(struct interpreter_walk *walk)
{
	return frame_at(walk, walk->stack.depth - 1);
}

/* Reads the body of an instruction sequence into `walk->words`. */
static __always_inline bool ruby_read_body(struct interpreter_walk *walk, __u64 iseq)
{
	ruby_read_object(walk, iseq);
	return ruby_is_internal(walk, RUBY_INTERNAL_ISEQ) &&
	       read_target(walk, walk->words, RUBY_BODY_BYTES, ruby_word(walk, RUBY_ISEQ_BODY));
}

static __always_inline bool ruby_runs_iseq(__u64 magic)
{
	return magic == RUBY_MAGIC_METHOD || magic == RUBY_MAGIC_BLOCK ||
	       magic == RUBY_MAGIC_CLASS || magic == RUBY_MAGIC_TOP || magic == RUBY_MAGIC_EVAL ||
	       magic == RUBY_MAGIC_RESCUE;
}

/* Adds the next frame that a backtrace would show, as yet without a name. */
VERIFIED_ALONE int ruby_take_frame(struct interpreter_walk *walk)
{
	if (!walk)
		return RUBY_END;

	struct ruby_walk *state = ruby_state(walk);
	struct ruby_environment environment;
	__u64 pc, iseq, magic;

	/* The outermost frame is a dummy. It is not read, since 4.0 frees it early in its exit. */
	if (walk->frame + ruby_layout(walk)->frame_bytes == state->stack_end)
		walk->frame = state->stack_end;
	if (walk->frame >= state->stack_end ||
	    !read_target(walk, walk->words, RUBY_FRAME_ENVIRONMENT + WORD_BYTES, walk->frame))
		return RUBY_END;
	pc = ruby_word(walk, RUBY_FRAME_PC);
	iseq = ruby_word(walk, RUBY_FRAME_ISEQ);
	environment = ruby_read_environment(walk, ruby_word(walk, RUBY_FRAME_ENVIRONMENT));
	magic = environment.flags & RUBY_MAGIC_MASK;
	/* The last of these lies under an extension's Init function, and runs nothing. */
	if (magic == RUBY_MAGIC_DUMMY || magic == RUBY_MAGIC_IFUNC ||
	    (magic == RUBY_MAGIC_TOP && !pc)) {
		walk->frame += ruby_layout(walk)->frame_bytes;
		return RUBY_FRAME;
	}
	if (walk->stack.depth >= INTERPRETED_DEPTH_MAX ||
	    (magic != RUBY_MAGIC_CFUNC && !ruby_runs_iseq(magic)))
		return RUBY_END;
	walk->frame += ruby_layout(walk)->frame_bytes;
	/* A `rescue` or `ensure` clause is part of the next frame, and gives that its line. */
	if (magic == RUBY_MAGIC_RESCUE) {
		if (!state->clause_line && ruby_read_body(walk, iseq))
			state->clause_line = ruby_line(walk, pc);
		return RUBY_FRAME;
	}
	*frame_at(walk, walk->stack.depth++) = (struct interpreted_frame){
		.anchor = environment.flags & RUBY_FLAG_FINISH ? RUBY_ENTRY_FRAME : 0,
		.position = state->clause_line};
	walk->scope = (struct remote_bytes){0};
	walk->function.kind = RUBY_INSTANCE_METHOD;
	state->clause_line = state->line = 0;
	state->label = state->class = state->identity = 0;
	state->is_in_c = magic == RUBY_MAGIC_CFUNC;
	state->is_in_eval = magic == RUBY_MAGIC_EVAL;
	state->iseq = iseq;
	state->pc = pc;
	state->method = environment.method;
	state->environment = environment.outer;
	if (magic == RUBY_MAGIC_CFUNC || magic == RUBY_MAGIC_METHOD)
		return RUBY_METHOD;
	return environment.flags & RUBY_FLAG_LOCAL ? RUBY_BODY : RUBY_ENVIRONMENT;
}

/* Moves one step from a block towards the method in which it was written. */
static __always_inline int ruby_leave_environment(struct interpreter_walk *walk)
{
	struct ruby_walk *state = ruby_state(walk);
	struct ruby_environment environment = ruby_read_environment(walk, state->environment);
	__u64 magic = environment.flags & RUBY_MAGIC_MASK;

	state->environment = environment.outer;
	state->method = environment.method;
	state->is_in_eval |= magic == RUBY_MAGIC_EVAL;
	if (magic == RUBY_MAGIC_METHOD)
		return RUBY_METHOD;
	if ((environment.flags & RUBY_FLAG_LOCAL) || !environment.outer)
		return RUBY_BODY;
	return RUBY_ENVIRONMENT;
}

static __always_inline void ruby_finish_frame(struct interpreter_walk *walk, __u64 key, __s64 line)
{
	struct interpreted_frame *frame = ruby_last_frame(walk);

	frame->function = key;
	frame->position = frame->position ?: line;
}

/*
 * No two definitions in a process have the same serial number, and a method's code and that of its
 * blocks last as long as it does. So with the pc, that number tells a frame that was seen before.
 */
VERIFIED_ALONE int ruby_read_method(struct interpreter_walk *walk)
{
	if (!walk)
		return RUBY_END;

	struct ruby_walk *state = ruby_state(walk);
	struct frame_memo memo;

	ruby_read_object(walk, state->method);
	/* Once a frame has set `$~` or `$_`, those take the place of its method, and lead to it. */
	if (ruby_is_internal(walk, RUBY_INTERNAL_SVAR))
		ruby_read_object(walk, ruby_word(walk, RUBY_SVAR_METHOD));
	state->class = ruby_word(walk, RUBY_METHOD_OWNER);
	if (!ruby_is_internal(walk, RUBY_INTERNAL_METHOD) ||
	    !read_target(walk, walk->words, RUBY_DEFINITION_SERIAL + WORD_BYTES,
			 ruby_word(walk, RUBY_METHOD_DEFINITION))) {
		state->class = 0;
		return state->is_in_c ? RUBY_FRAME : RUBY_BODY;
	}
	state->id = ruby_word(walk, RUBY_DEFINITION_ID);
	if (state->is_in_c)
		ruby_last_frame(walk)->anchor = ruby_word(walk, RUBY_DEFINITION_FUNCTION);
	if (state->is_in_eval)
		return RUBY_BODY;
	state->identity = mix(mix(0, ruby_word(walk, RUBY_DEFINITION_SERIAL)), state->class);
	if (!state->is_in_c)
		state->identity = mix(mix(state->identity, state->iseq), state->pc);
	if (!recall_frame(walk, state->identity, &memo))
		return state->is_in_c ? RUBY_CLASS : RUBY_BODY;
	ruby_finish_frame(walk, memo.function, memo.position);
	return RUBY_FRAME;
}

/* Notes the path, the line and the label. Evaluated code takes the label of the code around it. */
VERIFIED_ALONE int ruby_take_body(struct interpreter_walk *walk)
{
	if (!walk)
		return RUBY_END;

	struct ruby_walk *state = ruby_state(walk);
	bool is_own = !state->label;
	__u64 type;

	if (!ruby_read_body(walk, state->iseq))
		return RUBY_FRAME;
	type = ruby_u32(walk, RUBY_BODY_TYPE);
	state->is_script = type == RUBY_ISEQ_TOP || type == RUBY_ISEQ_MAIN;
	state->label = ruby_word(walk, RUBY_BODY_LABEL);
	state->iseq = ruby_word(walk, ruby_layout(walk)->body_parent);
	if (is_own) {
		state->path = ruby_word(walk, RUBY_BODY_PATH);
		state->line = ruby_line(walk, state->pc);
	}
	if (type >= RUBY_ISEQ_RESCUE && type <= RUBY_ISEQ_EVAL && state->iseq)
		return RUBY_BODY;
	return state->class ? RUBY_CLASS : RUBY_NAME;
}

/* Takes a class's path or, for a singleton class, the object that it is attached to. */
static __always_inline int ruby_take_from_class(struct interpreter_walk *walk, __u64 value)
{
	struct ruby_walk *state = ruby_state(walk);

	if (state->class) {
		ruby_text(walk, value, &walk->scope);
		return RUBY_NAME;
	}
	walk->function.kind = RUBY_SINGLETON_METHOD;
	state->class = value;
	return RUBY_CLASS;
}

/* For a singleton class it leaves `class` at 0, until that of the attached object is known. */
VERIFIED_ALONE int ruby_read_class(struct interpreter_walk *walk)
{
	if (!walk)
		return RUBY_END;

	const struct ruby_layout *layout = ruby_layout(walk);
	struct ruby_walk *state = ruby_state(walk);
	__u64 class = state->class, type = ruby_read_object(walk, class), table;
	bool is_singleton = type == RUBY_TYPE_CLASS &&
			    (walk->words[0] >> (layout->class_singleton_bit & 63) & 1);

	if ((type != RUBY_TYPE_CLASS && type != RUBY_TYPE_MODULE) ||
	    (is_singleton && walk->function.kind == RUBY_SINGLETON_METHOD))
		return RUBY_NAME;
	if (is_singleton)
		state->class = 0;
	if (layout->class_path)
		return ruby_take_from_class(
			walk, read_word(walk, class + (is_singleton ? layout->class_attached
								    : layout->class_path)));
	state->variables_left = RUBY_CLASS_VARIABLES_MAX;
	if (layout->vm_shapes) {
		state->variable = walk->words[0] >> 32;
		state->values = ruby_word(walk, RUBY_CLASS_VALUES);
		return RUBY_VARIABLE;
	}
	table = read_word(walk, ruby_word(walk, RUBY_CLASS_EXTENSION) + RUBY_EXTENSION_TABLE);
	read_target(walk, walk->words, RUBY_TABLE_ENTRIES + WORD_BYTES, table);
	state->variable = ruby_word(walk, RUBY_TABLE_START);
	state->values = ruby_word(walk, RUBY_TABLE_ENTRIES);
	state->variables_left = at_most(ruby_word(walk, RUBY_TABLE_BOUND) - state->variable,
					RUBY_CLASS_VARIABLES_MAX);
	return RUBY_VARIABLE;
}

/* Steps to a class's next variable. Returns its ID, or 0, and sets `value` to its address. */
static __always_inline __u64 ruby_next_variable(struct interpreter_walk *walk, __u64 *value)
{
	struct ruby_walk *state = ruby_state(walk);
	__u64 shapes = ruby_layout(walk)->vm_shapes;

	if (!shapes) {
		*value = state->values + state->variable++ * RUBY_ENTRY_BYTES + 2 * WORD_BYTES;
		return read_word(walk, *value - WORD_BYTES);
	}
	shapes = read_word(walk, read_word(walk, state->thread + RUBY_THREAD_VM) + shapes);
	read_target(walk, walk->words, RUBY_SHAPE_BYTES,
		    shapes + state->variable * RUBY_SHAPE_BYTES);
	state->variable = ruby_u32(walk, RUBY_SHAPE_PARENT);
	if (!ruby_u32(walk, RUBY_SHAPE_COUNT))
		state->variables_left = 0;
	*value = state->values + (ruby_u32(walk, RUBY_SHAPE_COUNT) - 1ULL) * WORD_BYTES;
	return (__u8)ruby_u32(walk, RUBY_SHAPE_TYPE) == RUBY_SHAPE_OF_VARIABLE
		       ? ruby_word(walk, RUBY_SHAPE_NAME)
		       : 0;
}

/* Before 3.3, what ruby_take_from_class() needs is in a hidden variable of the class. */
VERIFIED_ALONE int ruby_search_variables(struct interpreter_walk *walk)
{
	if (!walk)
		return RUBY_END;

	struct ruby_walk *state = ruby_state(walk);
	__u64 *wanted = state->class ? &ruby_path_id(walk) : &ruby_attached_id(walk);
	__u64 value, id;

	if (!state->variables_left)
		return RUBY_NAME;
	state->variables_left--;
	id = ruby_next_variable(walk, &value);
	if (!*wanted && ruby_name_id(walk, ruby_symbol_table(walk), id) &&
	    read_word(walk, walk->name.address) ==
		    (state->class ? RUBY_CLASSPATH_WORD : RUBY_ATTACHED_WORD))
		*wanted = id;
	if (!id || id != *wanted)
		return RUBY_VARIABLE;
	return ruby_take_from_class(walk, read_word(walk, value));
}

/* Sets `walk->name` and `walk->file`. A path is a string, or an array that begins with one. */
VERIFIED_ALONE int ruby_find_names(struct interpreter_walk *walk)
{
	if (!walk)
		return false;

	const struct ruby_walk *state = ruby_state(walk);
	__u8 first;

	walk->file = walk->lines = (struct remote_bytes){0};
	if (state->is_in_c)
		return ruby_name_id(walk, ruby_symbol_table(walk), state->id);
	if (!ruby_text(walk, state->label, &walk->name) ||
	    !ruby_text(walk, ruby_element(walk, state->path, 0) ?: state->path, &walk->file))
		return false;
	if (!state->is_script || read_target(walk, &first, sizeof(first), walk->name.address))
		return true;
	/* The label is a constant in Ruby's file, whose pages a forked child has yet to touch. */
	if (walk->name.size == sizeof("<main>") - 1)
		walk->function.kind = RUBY_MAIN_SCRIPT;
	else if (walk->name.size == sizeof("<top (required)>") - 1)
		walk->function.kind = RUBY_REQUIRED_SCRIPT;
	else
		return false;
	walk->name = walk->file;
	return true;
}

VERIFIED_ALONE int ruby_name_frame(struct interpreter_walk *walk)
{
	if (!walk || !ruby_find_names(walk))
		return RUBY_FRAME;

	const struct ruby_walk *state = ruby_state(walk);
	__u64 key = function_key(walk, 0, 0);

	ruby_finish_frame(walk, key, state->line);
	if (key && state->identity && function_is_known(walk))
		remember_frame(walk, state->identity, key, state->line);
	return RUBY_FRAME;
}

static long ruby_next_phase(__u32 step, struct interpreter_walk **context)
{
	struct interpreter_walk *walk = *context;
	struct ruby_walk *state = ruby_state(walk);

	(void)step;
	if (state->phase == RUBY_FRAME)
		state->phase = ruby_take_frame(walk);
	else if (state->phase == RUBY_ENVIRONMENT)
		state->phase = ruby_leave_environment(walk);
	else if (state->phase == RUBY_METHOD)
		state->phase = ruby_read_method(walk);
	else if (state->phase == RUBY_BODY)
		state->phase = ruby_take_body(walk);
	else if (state->phase == RUBY_CLASS)
		state->phase = ruby_read_class(walk);
	else if (state->phase == RUBY_VARIABLE)
		state->phase = ruby_search_variables(walk);
	else if (state->phase == RUBY_NAME)
		state->phase = ruby_name_frame(walk);
	else
		return 1;
	return 0;
}
SPLIT_LOOP(ruby_next_phase, walk)

static __always_inline void ruby_walk(struct interpreter_walk *walk)
{
	struct ruby_walk *state = ruby_state(walk);
	struct interpreter_walk *context = walk;

	if (!ruby_find_context(walk))
		return;
	walk->stack.flags = ruby_activity(walk);
	if (!ruby_symbol_table(walk))
		bpf_loop(RUBY_SYMBOL_TABLE_GUESSES, ruby_next_symbol_table, &context, 0);
	ruby_name_thread(walk);
	state->phase = RUBY_FRAME;
	state->clause_line = 0;
	bpf_loop(RUBY_STEPS_MAX, ruby_next_phase, &context, 0);
	if (walk->frame != state->stack_end)
		walk->stack.flags |= INTERPRETED_CUT;
}
