/* What user/runtime/python/ tells the walk about one CPython. */
#pragma once

#include "shared/interpreter.h"

/* Where one version of CPython keeps things. 0 stands for a field that it lacks. */
struct __attribute__((may_alias)) python_layout {
	__u16 runtime_interpreters, runtime_gil;
	__u16 interpreter_next, interpreter_threads, interpreter_gil;
	__u16 thread_next, thread_id, thread_frame, thread_c_frame;
	__u16 c_frame_frame, c_frame_previous;
	__u16 frame_previous, frame_code, frame_index, frame_instruction;
	__u16 frame_is_entry, frame_owner;
	__u16 code_name, code_file, code_first_line, code_lines, code_instructions;
	__u16 ascii_characters, compact_characters;
};

/* It lies in an interpreter's `own`. The addresses count from the interpreter's `base`. */
struct __attribute__((may_alias)) python_interpreter {
	__u64 state, code_type;
	struct python_layout layout;
};
_Static_assert(sizeof(struct python_interpreter) <= sizeof((struct interpreter){0}.own), "it fits");

#define python_of(interpreter) ((struct python_interpreter *)(interpreter)->own)
