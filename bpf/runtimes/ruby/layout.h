/* What user/runtime/ruby/ and the walk agree on about one Ruby. */
#pragma once

#include "shared/interpreter.h"
#include "shared/thread_locals.h"

#define RUBY_VERSION(major, minor) ((major) << 8 | (minor))

/* Where one version of Ruby keeps things. 0 stands for a field that it lacks. */
struct __attribute__((may_alias)) ruby_layout {
	__u16 frame_bytes;
	__u16 thread_native, thread_context, thread_blocking, thread_unblock, thread_name;
	__u16 ractor_running, vm_shapes;
	__u16 body_lines, body_line_count, body_line_ranks, body_parent;
	__u16 class_path, class_attached, class_singleton_bit;
	__u16 string_embedded, undefined, nil;
	__u16 last_operator, first_serial; /* of IDs */
};

#define RUBY_SYMBOL_TABLE_GUESSES 4

/* It lies in an interpreter's `own`. The addresses count from the interpreter's `base`. */
struct __attribute__((may_alias)) ruby_interpreter {
	struct thread_locals locals;
	/* `ruby_global_symbols` is not exported. The walk finds out which of these it is. */
	__u64 symbol_tables[RUBY_SYMBOL_TABLE_GUESSES];
	/* The way to the flag `during_gc`. The mask is 0 if that is not known. */
	struct ruby_gc_flag {
		__u16 vm_objspace, objspace_byte, mask;
	} gc;
	struct ruby_layout layout;
};
_Static_assert(sizeof(struct ruby_interpreter) <= sizeof((struct interpreter){0}.own), "it fits");

#define ruby_of(interpreter) ((struct ruby_interpreter *)(interpreter)->own)

/* A function's `kind`: how its name joins its class's, or what stands for its name. */
enum ruby_kind {
	RUBY_INSTANCE_METHOD,
	RUBY_SINGLETON_METHOD,
	RUBY_MAIN_SCRIPT,
	RUBY_REQUIRED_SCRIPT,
};

/*
 * The walk leaves the anchors for user space to find. It gives a C function's frame the function's
 * address, and this value to a frame for which vm_exec() was called.
 */
#define RUBY_ENTRY_FRAME 1

/* The words of a stack's `own`. */
enum {
	RUBY_STACK_TAG,	   /* the innermost `struct rb_vm_tag` */
	RUBY_STACK_NIL,	   /* Qnil */
	RUBY_STACK_VALUES, /* the start of the VM's own stack */
};
