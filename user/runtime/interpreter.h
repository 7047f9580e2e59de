/*
 * What user space must know of an interpreter whose frames are walked in BPF. The walk lies in the
 * language's folder under bpf/runtimes/, and is loaded only where the language is present. All
 * that these hooks are given may be crafted.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "binary/elf_file.h"
#include "shared/interpreter.h"

struct interpreted_function {
	uint32_t version;
	int32_t first_line;
	const char *name, *file;
	struct cursor lines; /* in the runtime's own encoding */
};

struct interpreter_type {
	enum runtime_kind walk;
	const char *command;   /* if it is on the PATH, the walk is loaded before sampling begins */
	const char *module;    /* what its frames are filed under */
	const char *lock_wait; /* the name of a wait for its global lock */
	/*
	 * Fills in `version`, the loop and its own part. `origin` is the link-time address that
	 * the others count from. -ENOENT if the file is not this runtime; -ENOTSUP, with an error
	 * that says what it is, for a version that cannot be read.
	 */
	int (*recognise)(struct elf_file *file, uint64_t origin, struct interpreter *interpreter,
			 struct bd_error *error);
	/* Returns the source line at a position in the function's instructions, or 0 if unknown. */
	uint32_t (*line_at)(const struct interpreted_function *function, int64_t position);
	/* Returns the end of a path: just enough to tell a reader which module it is. */
	const char *(*short_file)(const char *path);
	/* Whether it is an internal frame of the interpreter, which tracebacks leave out too. */
	bool (*is_hidden)(const struct interpreted_function *function);
	/* Whether a file is a library whose coroutines share their thread's native stack. */
	bool (*shares_stacks)(const char *path);
};

/* NULL for a number that is no enum runtime_kind. */
const struct interpreter_type *interpreter_type_of(uint32_t kind);
/* Asks each runtime about the mapping of `size` bytes at `offset` in the file. */
int runtime_recognise(struct elf_file *file, uint64_t offset, uint64_t size,
		      struct interpreter *interpreter, struct bd_error *error);
