/* What user/runtime/python/ tells the walk about one CPython. */
#pragma once

#include "shared/interpreter.h"

#define PYTHON_VERSION(major, minor) ((major) << 8 | (minor))
/* The walk reads the start of a frame, of a code object or of a string at once, up to this size. */
#define PYTHON_READ_BYTES_MAX 256

/* A function's `kind`. In 3.9 an empty table means one line, unlike one that could not be read. */
#define PYTHON_TABLE_IS_EMPTY 1

/* Where one build of CPython keeps things. 0 stands for a field that it lacks. */
struct __attribute__((may_alias)) python_layout {
	__u16 runtime_interpreters, runtime_gil;
	__u16 interpreter_next, interpreter_threads, interpreter_gil;
	__u16 gil_condition;
	__u16 thread_next, thread_id, thread_frame, thread_base_frame, thread_c_frame;
	__u16 c_frame_frame, c_frame_previous;
	__u16 frame_previous, frame_code, frame_index, frame_instruction;
	__u16 frame_is_entry, frame_owner, frame_copy_index, frame_locals;
	__u16 code_name, code_file, code_first_line, code_lines, code_instructions, code_copies;
	__u16 object_type, object_size;
	__u16 object_dict; /* this far before the object, if its type leaves that to CPython */
	__u16 type_name, type_basic_size, type_flags, type_dict_offset, type_shared_keys;
	__u16 bytes_data;
	__u16 text_state, text_kind_bit, ascii_characters, compact_characters;
	__u16 dict_keys, dict_values, keys_count, keys_indices, values_items;
};

/* It lies in an interpreter's `own`. The addresses count from the interpreter's `base`. */
struct __attribute__((may_alias)) python_interpreter {
	__u64 state, code_type;
	__u64 jit_entry, jit_entry_size; /* _PyJIT_Entry, where there is one */
	/* Each read stops at the last field needed, since the object may end its mapping. */
	__u16 frame_bytes, code_bytes;
	struct python_layout layout;
};
_Static_assert(sizeof(struct python_interpreter) <= sizeof((struct interpreter){0}.own), "it fits");

#define python_of(interpreter) ((struct python_interpreter *)(interpreter)->own)
