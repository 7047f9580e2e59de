/*
 * The interface between the collector and a language's runtime. Each runtime is a folder here and a
 * line in runtime/table.c. It fills in only the hooks that it needs, from three groups:
 *
 *  - Code that it generates is unwound and named in user space, from the sample's copy of the stack
 *    and from what has been read of the process. The collector calls these hooks from
 *    collector/runtimes/runtimes.c.
 *  - Code that its compiler made and that lies in a file gets its unwind rules from
 * `embedded_code`.
 *  - Frames that an interpreter keeps apart from the native stack are walked in BPF: see
 *    runtime/interpreter.h.
 *
 * Hooks run on the pipeline's thread and must not block, unless they say otherwise. Everything that
 * comes from the process may be crafted.
 */
#pragma once

#include "process/spaces.h"
#include "profile/selection.h"
#include "runtime/reader.h"
#include "unwind/table.h"

#define RUNTIMES_MAX 16

/* What the collector lends to all runtimes. */
struct runtime_host {
	struct bd_profile *const *profile; /* the current one, which a window replaces at times */
	const uint64_t *now;
	const struct logger *log;
	uint64_t asked_at; /* when the latest request for a profile began to wait for names */
	bool may_attach;   /* the user allows a runtime to be asked for its names */
};

/* One runtime in one address space. The collector keeps all fields up to date. */
struct runtime_process {
	const struct runtime_host *host;
	uint32_t pid, tid;
	uint64_t space;
	uint64_t seen_at;    /* a time at which `tid` was a thread of the process */
	uint64_t sampled_at; /* the latest sample that this runtime handled a frame of, or 0 */
	/* For a fallback: the first other runtime that was recognised in the process, or NULL. */
	const struct runtime *stands_in_for;
	void *state;  /* `state_size` bytes, zeroed at first */
	void *shared; /* `shared_size` bytes, zeroed at first, and the same in all processes */
};

/* A walk that has come to a frame of generated code. */
struct runtime_step {
	const struct record *sample;
	const struct space_view *view;
	struct unwind_walk *walk;
	bool may_wait; /* STEP_NEEDS_READING is allowed */
	/*
	 * Finds the rule for a return address in a file; it is NULL for any other word. A hook must
	 * return a negative result of this at once, and leave the walk as it was.
	 */
	int (*native_rule)(const struct runtime_step *step, uint64_t address,
			   const struct unwind_rule **rule);

	uint32_t frame; /* the result of `name_frame`: an index in the profile */
	bool moved;	/* the result of `unwind_frame`, as unwind_step() returns it */
};

enum step_result {
	STEP_DONE,
	STEP_NOT_MINE,	    /* the next runtime of the process is asked */
	STEP_NEEDS_READING, /* the sample waits for the next reading, and the hook is called again
			     */
};

struct runtime {
	const char *name;

	/* Whether a process that maps the file at `path` holds this runtime. */
	bool (*owns_file)(const char *path);
	/* It is given every process that generates code, and is asked after all the others. */
	bool is_fallback;
	size_t state_size, shared_size;
	void (*init)(struct runtime_process *process);
	void (*deinit)(struct runtime_process *process);

	/*
	 * These return an enum step_result or a negative errno. The runtimes of a process are asked
	 * in the order in which they were recognised. If none unwinds the frame, its frame pointer
	 * is tried. See runtime/frames.h and runtime/frame_pointer.h for help with each.
	 */
	int (*name_frame)(struct runtime_process *process, struct runtime_step *step);
	int (*unwind_frame)(struct runtime_process *process, struct runtime_step *step);

	/*
	 * A reading is how a runtime looks at its process, one reading at a time. `begin_reading`
	 * is called often, and returns what is to be read, or NULL if nothing is due; `space` is
	 * NULL once the address space has been forgotten. `read` runs on another thread, may block,
	 * and touches only the reading. `end_reading` takes the reading over, and returns 0 or
	 * -ENOMEM. If the collector is destroyed before that, any thread calls `free_reading`
	 * instead.
	 */
	void *(*begin_reading)(struct runtime_process *process, const struct space *space);
	void (*read)(void *reading, struct runtime_reader *reader);
	int (*end_reading)(struct runtime_process *process, void *reading);
	void (*free_reading)(void *reading);

	/* If frames are named after their samples: the time before which all have had their turn.
	 */
	uint64_t (*named_until)(const struct runtime_process *process);
	/* If it keeps indexes of frames: translates them when the profile is replaced. */
	void (*remap)(struct runtime_process *process, const struct selection *selection);
	/* Tells the user what would give better stacks. It is called at the end, more than once. */
	void (*advise)(struct runtime_process *process);

	/* See unwind_table_create(). It is called on any thread, and may block. */
	embedded_code_fn *embedded_code;
	const struct interpreter_type *interpreter; /* if it has a walk in BPF */
	const struct perf_map_dialect *perf_map;    /* if it can write a perf map */
};
