/*
 * Identifies V8's functions, and describes them and optimized code to user space. A description is
 * sent after all that it refers to, so one that has arrived is whole.
 */
#pragma once

#include "runtimes/v8/state.h"

#define V8_SHARED_BYTES 64
#define V8_SCRIPT_BYTES 128
/* Up to Node 20, this takes the place of the script while a debugger watches the function. */
#define V8_DEBUG_INFO_SCRIPT 24

/* A ScopeInfo's slots follow its map. Its flags say which optional ones it has. */
#define V8_SCOPE_SLOT(index) (((index) + 1) * WORD_BYTES)
#define V8_SCOPE_LOCALS 2
#define V8_SCOPE_LISTED_LOCALS 75 /* from this number on, a table holds their names */
#define V8_SCOPE_HAS_CLASS (1 << 10)
#define V8_SCOPE_HAS_NAME (3 << 12)
#define V8_SCOPE_HAS_INFERRED_NAME (1 << 14)

/* In characters. */
#define V8_TEXT_MAX 512ULL
#define V8_TEXT_BYTES_MAX 4096

typedef __u64 __attribute__((may_alias)) v8_any_word;

static __always_inline bool v8_is_known(struct interpreter_walk *walk, __u64 key)
{
	walk->function.key = key;
	return function_is_known(walk);
}

/* Sends `walk->function_bytes`. After a failure this walk describes nothing more. */
static __always_inline void v8_send(struct interpreter_walk *walk, enum v8_description kind,
				    __u64 key, __u64 whole_size)
{
	struct function_metadata *function = &walk->function;
	__u64 size = at_most(whole_size, LINE_TABLE_MAX);

	function->header.kind = METADATA_FUNCTION;
	function->key = key;
	function->runtime = walk->interpreter.runtime;
	function->version = walk->interpreter.version;
	function->kind = kind;
	function->first_line = function->name_size = function->file_size = function->scope_size = 0;
	function->name_width = function->file_width = function->scope_width = 0;
	function->lines_size = size;
	send_function(walk, sizeof(*function) + size);
	v8_walk_of(walk)->now.is_mute |= !function_is_known(walk);
}

enum v8_identity {
	V8_UNREADABLE,
	V8_NO_SCRIPT, /* a builtin, or a function of the embedder */
	V8_SCRIPTED,
};

/*
 * Fills in `inlined` from a SharedFunctionInfo. A script's id and a function's number in it are
 * never used twice in an isolate, and the addresses tell isolates apart. A function that has been
 * moved thus gets a new key.
 */
VERIFIED_ALONE int v8_identify(struct interpreter_walk *walk, __u64 shared)
{
	if (!walk)
		return V8_UNREADABLE;

	const struct v8_layout *layout = v8_layout(walk);
	struct v8_walk *v8 = v8_walk_of(walk);
	__u64 field, key;

	v8->inlined = (struct v8_subject){0};
	if (v8_read_typed(walk, shared, V8_SHARED_BYTES) != layout->shared_type)
		return V8_UNREADABLE;
	field = v8_word(walk, layout->shared_script);
	key = mix(mix(mix(walk->space, walk->function.cgroup), walk->function.label_cgroup),
		  shared);
	key = mix(key, v8_half(walk, layout->shared_literal_id));
	if (field != v8->now.last_script_field || !field) {
		__u64 script = field;
		int type = v8_read_typed(walk, script, V8_SCRIPT_ID + WORD_BYTES);

		if (type == V8_NO_TYPE)
			return V8_UNREADABLE;
		if (type != layout->script_type && v8_word(walk, WORD_BYTES) == shared) {
			script = v8_word(walk, V8_DEBUG_INFO_SCRIPT);
			type = v8_read_typed(walk, script, V8_SCRIPT_ID + WORD_BYTES);
		}
		if (type != layout->script_type)
			return V8_NO_SCRIPT;
		v8->now.last_script_field = field;
		v8->now.last_script = script;
		v8->now.last_script_id = v8_word(walk, V8_SCRIPT_ID);
	}
	v8->inlined.shared = shared;
	v8->inlined.script = v8->now.last_script;
	v8->inlined.key = mix(mix(key, v8->now.last_script), v8->now.last_script_id) | 1;
	return V8_SCRIPTED;
}

/* The size of an array of bytes, or 0 if the object is none. */
static __always_inline __u64 v8_byte_count(struct interpreter_walk *walk, __u64 array)
{
	const struct v8_layout *layout = v8_layout(walk);
	int type = v8_read_typed(walk, array, V8_ARRAY_DATA);

	if (type != layout->byte_array_type && type != layout->trusted_byte_array_type)
		return 0;
	return (__u32)v8_integer(v8_word(walk, V8_ARRAY_LENGTH));
}

static __always_inline void v8_begin_tables(struct v8_walk *v8, struct v8_tables *tables, __u64 key)
{
	*tables = (struct v8_tables){.key = key};
	for (int table = 0; table < V8_TABLES; table++)
		v8->tables[table].size = 0;
	v8->now.tables_key = key;
	v8->now.table = v8->now.piece = 0;
}

/* Of a table that is too large only the size is told. */
static __always_inline void v8_add_table(struct v8_walk *v8, struct v8_tables *tables,
					 enum v8_table table, __u64 address, __u64 size)
{
	tables->sizes[table] = size;
	v8->tables[table].address = address;
	v8->tables[table].size = size <= V8_TABLE_BYTES_MAX ? size : 0;
	v8->now.tables_left |= size;
}

static __always_inline void v8_add_array(struct interpreter_walk *walk, struct v8_tables *tables,
					 enum v8_table table, __u64 array)
{
	v8_add_table(v8_walk_of(walk), tables, table, array - 1 + V8_ARRAY_DATA,
		     v8_byte_count(walk, array));
}

VERIFIED_ALONE int v8_send_piece(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	struct v8_walk *v8 = v8_walk_of(walk);
	const struct remote_bytes *table = &v8->tables[at_most(v8->now.table, V8_TABLES - 1)];
	__u64 from = v8->now.piece * LINE_TABLE_MAX, size;
	__u64 key = v8_piece_key(v8->now.tables_key, v8->now.table, v8->now.piece++);

	if (from >= table->size) {
		v8->now.piece = 0;
		v8->now.tables_left = ++v8->now.table < V8_TABLES;
		return 0;
	}
	if (v8_is_known(walk, key))
		return 0;
	size = at_most(table->size - from, LINE_TABLE_MAX);
	if (read_target(walk, walk->function_bytes, size, table->address + from))
		v8_send(walk, V8_PIECE, key, size);
	else
		v8->now.piece = V8_PIECES_MAX;
	return 0;
}

static __always_inline __u32 v8_string_length(struct interpreter_walk *walk, __u64 string)
{
	return v8_read_typed(walk, string, V8_STRING_DATA) < V8_STRING_TYPES
		       ? v8_half(walk, V8_STRING_LENGTH)
		       : 0;
}

/* Returns the function's name, or else the one that V8 has inferred. Sets its start too. */
static __always_inline __u64 v8_read_scope(struct interpreter_walk *walk, __u64 scope)
{
	const struct v8_layout *layout = v8_layout(walk);
	struct v8_function *function = &v8_walk_of(walk)->function;
	__u64 flags, locals, slot, name = 0, inferred = 0;

	/* A function that was never compiled has only its name. */
	if (v8_read_typed(walk, scope, V8_SCOPE_SLOT(layout->scope_first_variable)) !=
	    layout->scope_type)
		return scope;
	flags = v8_word(walk, V8_SCOPE_SLOT(0)) >> (layout->scope_start ? 0 : 32);
	locals = (__u32)v8_integer(v8_word(walk, V8_SCOPE_SLOT(V8_SCOPE_LOCALS)));
	slot = layout->scope_first_variable + locals + !!(flags & V8_SCOPE_HAS_CLASS) +
	       (locals < V8_SCOPE_LISTED_LOCALS ? locals : 1);
	if (flags & V8_SCOPE_HAS_NAME) {
		name = v8_field(walk, scope, V8_SCOPE_SLOT(slot));
		slot += 2;
	}
	if (flags & V8_SCOPE_HAS_INFERRED_NAME)
		inferred = v8_field(walk, scope, V8_SCOPE_SLOT(slot++));
	function->start =
		v8_integer(v8_field(walk, scope, V8_SCOPE_SLOT(layout->scope_start ?: slot)));
	return v8_string_length(walk, name) ? name : inferred;
}

/* Begins to describe the function in `inlined`, unless user space knows it. */
VERIFIED_ALONE int v8_begin_function(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	const struct v8_layout *layout = v8_layout(walk);
	struct v8_walk *v8 = v8_walk_of(walk);
	const struct v8_subject *subject = &v8->inlined;
	struct v8_function *function = &v8->function;
	__u64 source, file, url, name = 0;

	if (v8->now.is_mute || v8_is_known(walk, subject->key) ||
	    !v8_read(walk, subject->script, V8_SCRIPT_BYTES))
		return 0;
	function->script = subject->script;
	function->script_id = v8_integer(v8_word(walk, V8_SCRIPT_ID));
	function->line_offset = v8_integer(v8_word(walk, V8_SCRIPT_LINE_OFFSET));
	source = v8_word(walk, V8_SCRIPT_SOURCE);
	file = v8_word(walk, V8_SCRIPT_NAME);
	url = v8_word(walk, layout->script_url);
	function->source_length = v8_string_length(walk, source);
	/* As in V8's own stack traces, a sourceURL comment overrides where the script came from. */
	if (v8_string_length(walk, url)) {
		file = url;
		function->line_offset = 0;
	}
	/* The first function of a script is its top level, whose scope has another form. */
	function->start = 0;
	if (!v8_read(walk, subject->shared, V8_SHARED_BYTES))
		return 0;
	if (v8_half(walk, layout->shared_literal_id)) {
		function->start = -1;
		name = v8_read_scope(walk, v8_word(walk, layout->shared_name));
	}
	v8_begin_tables(v8, &function->tables, subject->key);
	v8_add_array(walk, &function->tables, V8_POSITIONS, subject->positions);
	if (subject->offsets && function->tables.sizes[V8_POSITIONS]) {
		v8_add_array(walk, &function->tables, V8_OFFSETS, subject->offsets);
		v8_add_table(v8, &function->tables, V8_BYTECODES,
			     subject->bytecode - 1 + layout->bytecode_data,
			     (__u32)v8_integer(v8_field(walk, subject->bytecode, V8_ARRAY_LENGTH)));
		v8_add_table(v8, &function->tables, V8_SIZES,
			     walk->interpreter.base + layout->sizes, layout->sizes_size);
	}
	v8->strings[0] = v8_string_length(walk, file) ? file : 0;
	v8->strings[1] = v8_string_length(walk, name) ? name : 0;
	v8->now.string_count = 2;
	v8->now.name_count = 1;
	v8->now.text_size = v8->now.slice_length = 0;
	v8->now.text_left = V8_TEXT_MAX;
	v8->now.function_key = subject->key;
	return 0;
}

static __always_inline void v8_push_string(struct v8_walk *v8, __u64 string)
{
	v8->strings[at_most(v8->now.string_count++, V8_STRINGS_PENDING - 1)] = string;
}

/* Appends the characters of the flat string that has been read, or of its slice. */
static __always_inline bool v8_add_text(struct interpreter_walk *walk, int type)
{
	struct v8_walk *v8 = v8_walk_of(walk);
	__u64 width = type & V8_STRING_ONE_BYTE ? 1 : 2;
	__u64 address = v8_word(walk, V8_STRING_SECOND);
	__u64 length = v8->now.slice_length ?: v8_half(walk, V8_STRING_LENGTH), size;
	__u8 *to = walk->function_bytes + sizeof(v8->function) +
		   at_most(v8->now.text_size, V8_TEXT_BYTES_MAX);

	if ((type & V8_STRING_FORM) == V8_SEQUENTIAL)
		address = v8->strings[at_most(v8->now.string_count, V8_STRINGS_PENDING - 1)] - 1 +
			  V8_STRING_DATA;
	else if (type & V8_STRING_UNCACHED)
		return false;
	if (v8->now.slice_length)
		address += v8->now.slice_start * width;
	v8->now.slice_length = 0;
	if (length > v8->now.text_left)
		length = v8->now.text_left;
	v8->now.text_left -= length;
	size = at_most(length * width, 2 * V8_TEXT_MAX);
	v8->now.text_size += sizeof(struct v8_text) + size;
	*(struct v8_text *)to = (struct v8_text){size, width, !v8->now.name_count};
	return v8->now.text_size <= V8_TEXT_BYTES_MAX &&
	       read_target(walk, to + sizeof(struct v8_text), size, address);
}

/* Takes the next string of the name, and then of the file. False if one makes no sense. */
static __always_inline bool v8_take_string(struct interpreter_walk *walk)
{
	struct v8_walk *v8 = v8_walk_of(walk);
	__u64 string = v8->strings[at_most(--v8->now.string_count, V8_STRINGS_PENDING - 1)];
	int type;

	if (v8->now.name_count && !v8->now.string_count) {
		v8->now.name_count = 0;
		v8->now.text_left = V8_TEXT_MAX;
	}
	if (!string || !v8->now.text_left)
		return true;
	type = v8_read_typed(walk, string, V8_STRING_DATA);
	if (type >= V8_STRING_TYPES || v8->now.string_count + 2 > V8_STRINGS_PENDING ||
	    ((type & V8_STRING_FORM) != V8_SEQUENTIAL && !v8_read(walk, string, V8_STRING_BYTES)))
		return false;
	if ((type & V8_STRING_FORM) == V8_SEQUENTIAL || (type & V8_STRING_FORM) == V8_EXTERNAL)
		return v8_add_text(walk, type);
	if ((type & V8_STRING_FORM) == V8_CONS)
		v8_push_string(v8, v8_word(walk, V8_STRING_SECOND));
	if ((type & V8_STRING_FORM) == V8_SLICED) {
		v8->now.slice_start = (__u32)v8_integer(v8_word(walk, V8_STRING_SECOND));
		v8->now.slice_length = v8_half(walk, V8_STRING_LENGTH);
	}
	v8_push_string(v8, v8_word(walk, V8_STRING_DATA));
	return true;
}

VERIFIED_ALONE int v8_continue_function(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	struct v8_walk *v8 = v8_walk_of(walk);

	if (v8->now.string_count) {
		if (!v8_take_string(walk))
			v8->now.function_key = 0;
		return 0;
	}
	*(struct v8_function *)walk->function_bytes = v8->function;
	v8_send(walk, V8_FUNCTION, v8->now.function_key, sizeof(v8->function) + v8->now.text_size);
	v8->now.function_key = 0;
	return 0;
}

/* Takes the code's next function. Its own is in `code.functions[0]` until it has a key. */
VERIFIED_ALONE int v8_continue_code(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	struct v8_walk *v8 = v8_walk_of(walk);
	struct v8_code *code = &v8->code;
	__u64 index = v8->now.next_inlined++, shared = code->functions[0];
	__u64 size = __builtin_offsetof(struct v8_code, functions) + index * WORD_BYTES;

	if (index <= code->inlined_count && index <= V8_INLINED_MAX) {
		/* The array's references are weak, which their second bit tells. */
		if (index)
			shared = v8_field(walk, v8->now.literals,
					  V8_ARRAY_DATA + (index - 1) * WORD_BYTES) &
				 ~2ULL;
		if (v8_identify(walk, shared) == V8_SCRIPTED)
			v8_begin_function(walk);
		code->functions[at_most(index, V8_INLINED_MAX)] = v8->inlined.key;
		return 0;
	}
	/* Without `volatile`, the compiler would call memmove(), which BPF lacks. */
	for (__u64 i = 0; i < sizeof(*code) / WORD_BYTES && i * WORD_BYTES < size; i++)
		((volatile v8_any_word *)walk->function_bytes)[i] = ((v8_any_word *)code)[i];
	v8_send(walk, V8_CODE, v8->now.code_key, size);
	v8->now.code_key = 0;
	return 0;
}
