/*
 * What user space must know of an interpreter whose frames are walked in BPF. The walk lies in the
 * language's folder under bpf/runtimes/, and is loaded only where the language is present. All
 * that these hooks are given may be crafted.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "binary/elf_file.h"
#include "profile/language.h"
#include "runtime/interleave.h"

struct interpreted_function {
	uint32_t version;
	int32_t first_line;
	uint8_t kind; /* as the walk has set it */
	const char *name, *file, *scope;
	struct cursor lines; /* in the runtime's own encoding */
};

/* For a runtime that is recognised by its file's contents, and is read only from user space. */
#define NO_WALK RUNTIME_KINDS

struct interpreter_type {
	enum runtime_kind walk;
	bool is_aside; /* the walk's frames are not interleaved: they are for `name_stack` to use */
	/* Where a command's words begin so, as "php-fpm8.2" does, the walk is loaded beforehand. */
	const char *command;	/* may be NULL */
	const char *module;	/* what its frames are filed under */
	const char *lock_wait;	/* the name of a wait for its global lock */
	const char *collecting; /* and that of its garbage collection */
	/*
	 * Fills in `version`, the loop and its own part. `origin` is the link-time address that
	 * the others count from. -ENOENT if the file is not this runtime; -ENOTSUP, with an error
	 * that says what it is, for a version that cannot be read.
	 */
	int (*recognise)(struct elf_file *file, uint64_t origin, struct interpreter *interpreter,
			 struct bd_error *error);

	/* The remaining hooks may be NULL. */

	/* Writes a function's name as it is shown. Its file is added to that, if it has one. */
	void (*show)(const struct interpreted_function *function, char *name, size_t size);
	/* The line at a position in the function, or 0. Without this, positions are lines. */
	uint32_t (*line_at)(const struct interpreted_function *function, int64_t position);
	/* Returns the end of a path: just enough to tell a reader which module it is. */
	const char *(*short_file)(const char *path);
	/* Whether it is an internal frame of the interpreter, which tracebacks leave out too. */
	bool (*is_hidden)(const struct interpreted_function *function);
	/* Whether a file is a library whose coroutines share their thread's native stack. */
	bool (*shares_stacks)(const char *path);
	/* May change `raw` in the light of the native frames, before the frames are named. */
	void (*revise)(struct interleaving *interleaving);
	/* Takes the place of interleave_frames(), which it may call once it has set anchors. */
	size_t (*interleave)(struct interleaving *interleaving, uint32_t *out);
};

/* NULL for a number that is no enum runtime_kind. */
const struct interpreter_type *interpreter_type_of(uint32_t kind);
/*
 * Asks each runtime about the mapping of `size` bytes at `offset` in the file. Unless that gives
 * -ENOENT, runtime_of() tells which has answered.
 */
int runtime_recognise(struct elf_file *file, uint64_t offset, uint64_t size,
		      struct interpreter *interpreter, struct bd_error *error);
/* Whether a mapping of any size holds labels, beside whatever else it holds. */
bool runtime_recognise_labels(struct elf_file *file, uint64_t offset, uint64_t size,
			      struct interpreter *source);
const struct runtime *runtime_of(const struct interpreter *interpreter);
