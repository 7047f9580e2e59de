/*
 * The interface between the collector and a language's runtime. Each runtime is a folder here and
 * an entry in runtime/table.c. It fills in only the hooks that it needs, for three kinds of code:
 *
 *  - Code that it generates is unwound and named in user space, from the sample's copy of the stack
 *    and from what has been read of the process. collector/runtimes/runtimes.c calls these hooks.
 *  - Code that its compiler made ahead of time lies in a file, but has no unwind tables. The hook
 *    `embedded_code` supplies the rules.
 *  - Frames that an interpreter keeps apart from the native stack are walked in BPF: see
 *    runtime/interpreter.h.
 *
 * Hooks run on the pipeline's thread and must not block, unless they say otherwise. Everything that
 * comes from the process may be crafted.
 */
#pragma once

#include "process/spaces.h"
#include "profile/labels.h"
#include "profile/selection.h"
#include "runtime/interleave.h"
#include "runtime/reader.h"
#include "runtime/thread_names.h"
#include "unwind/table.h"

#define RUNTIMES_MAX 16

/* The parts of the collector that runtimes may use. */
struct runtime_host {
	struct bd_profile *const *profile; /* the current one, which a window replaces at times */
	const uint64_t *now;
	const struct logger *log;
	uint64_t asked_at;     /* when the latest request for a profile began to wait for names */
	bool may_attach;       /* the user allows a runtime to be asked for its names */
	bool keep_interpreter; /* the user wants the runtime's own frames shown */
	const struct functions *functions; /* those that the walks in BPF have described */
	struct runtime_notices *notices;   /* see runtime/notices.h */
};

/* One runtime in one address space. The collector keeps the fields up to date. */
struct runtime_process {
	const struct runtime_host *host;
	uint32_t pid, tid; /* the second is the thread that was seen last */
	uint64_t space;
	uint64_t seen_at;    /* a time at which the process had this pid */
	uint64_t sampled_at; /* the latest sample that this runtime handled a frame of, or 0 */
	/*
	 * When the latest finished reading began, or 0. To rule out code that has been replaced, a
	 * runtime has a sample wait until this is past the sample's time, and checks the code
	 * again.
	 */
	uint64_t read_at;
	bool is_reading;
	uint64_t exec_at; /* when the process left this address space by an exec, or 0 */
	const struct runtime *runtime;
	/*
	 * What `recognise` found in its file, with the `base` of this process; NULL until then. It
	 * is set before `init`, unless `owns_file` was the first to know the process.
	 */
	const struct interpreter *interpreter;
	bool is_walked; /* its walk in BPF runs, which is never so with the perf backend */
	/* With `names_threads`: samples wait for the next reading to call runtime_name_thread(). */
	bool wants_thread_names;
	struct thread_names *thread_names;
	bool has_given_up; /* see runtime_give_up() */
	/* For a fallback: the runtime whose perf map it would read, or NULL. */
	const struct runtime *stands_in_for;
	bool is_superseded; /* for a fallback: another runtime of the process is read directly */

	/* The runtime sets the rest. */
	bool is_read_directly; /* it names its own code, so the process's perf map is not read */
	uint64_t poll_at; /* a time at which `begin_reading` should be called, to within 5 ms */
	uint64_t
		hurry_until; /* until then its samples are wanted soon, while their code is there */
	void *state;	     /* `state_size` bytes, zeroed at first */
	void *shared; /* `shared_size` bytes, zeroed at first, and the same in all processes */
};

/*
 * Gives a thread its whole name, from `end_reading`. `own_tid` is its id as the process sees it. A
 * NULL name restores the kernel's. A walk in BPF has name_thread() for this.
 */
static inline void runtime_name_thread(struct runtime_process *process, uint32_t own_tid,
				       const char *name)
{
	thread_names_set(process->thread_names, own_tid, name);
}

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
	const struct mapping *mapping; /* the frame's own, which spares most searches; or NULL */
	/* In a sample with interpreted frames, the frame that this one has called. Else NULL. */
	const struct native_place *callee;
	uint32_t callee_frame; /* the same in any sample, as an index in the profile; else 0 */

	uint32_t frame; /* the result of `name_frame`: an index in the profile */
	bool moved;	/* the result of `unwind_frame`, as unwind_step() returns it */
	/*
	 * `name_frame` may set these, for a sample with interpreted frames. Those then replace this
	 * frame, as they do the interpreter's native ones. With `is_loop` it counts as a call of
	 * the interpreter's loop.
	 */
	bool is_interpreter, is_loop;
};

/* A stack that has been unwound, in a sample with data from the runtime's own walk. */
struct runtime_stack {
	const struct record *sample;
	const uint32_t *frames; /* innermost first */
	const struct native_place *places;
	size_t count;
	bool may_wait; /* STEP_NEEDS_READING is allowed */

	/* The results. There is room for twice as many frames. */
	uint32_t *named;
	size_t named_count;
	bool is_cut; /* the outer frames are left out */
};

enum step_result {
	STEP_DONE,
	STEP_NOT_MINE, /* the next runtime of the process is asked */
	/*
	 * The sample waits until a reading ends, and then the hook is called again. A reading may
	 * fail, so the hook must not ask again for what one has already tried to read.
	 */
	STEP_NEEDS_READING,
};

struct runtime {
	const char *name;

	/*
	 * Whether a process that maps the file at `path` holds this runtime. A runtime with an
	 * `interpreter` is also given each process that maps a file which it recognises.
	 */
	bool (*owns_file)(const char *path);
	/* It is given every process that generates code, and is asked after all the others. */
	bool is_fallback;
	bool names_threads; /* by its readings: see `wants_thread_names` */
	bool is_unread;	    /* it is only recognised, and a notice says so */
	const char *remedy; /* for such notices, unless it has a perf map: what would show more */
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
	/* For a walk that `is_aside`: gives the frames that the stack is shown with. */
	int (*name_stack)(struct runtime_process *process, struct runtime_stack *stack);
	/* For the runtime that is no language: gives the labels of a sample that has some. */
	int (*find_labels)(struct runtime_process *process, const struct record *sample,
			   bool may_wait, struct label_set *set);

	/*
	 * A reading is how a runtime looks at its process, one reading at a time. `begin_reading`
	 * is called often, and returns what is to be read, or NULL if nothing is due; `space` is
	 * NULL once the address space has been forgotten. `read` runs on another thread, may block,
	 * and touches only the reading. It has runtime/reader.h and runtime/mapped_file.h at hand.
	 * `end_reading` takes the reading over, and returns 0 or -ENOMEM. If the collector is
	 * destroyed before that, any thread calls `free_reading` instead. So does the pipeline if
	 * the memory was read after an exec; there is no further reading then, and no sample may
	 * wait.
	 */
	void *(*begin_reading)(struct runtime_process *process, const struct space *space);
	void (*read)(void *reading, struct runtime_reader *reader);
	int (*end_reading)(struct runtime_process *process, void *reading);
	void (*free_reading)(void *reading);

	/* If it names frames late: the time up to which it has tried to name all of them. */
	uint64_t (*named_until)(const struct runtime_process *process);
	/* If it keeps indexes of frames: translates them when the profile is replaced. */
	void (*remap)(struct runtime_process *process, const struct selection *selection);
	/* Tells the user what would give better stacks. It is called at the end, more than once. */
	void (*advise)(struct runtime_process *process);

	/* See unwind_table_create(). It is called on any thread, and may block. */
	embedded_code_fn *embedded_code;
	/* Whether code that follows the end of an ELF file is its own. It may block too. */
	bool (*appends_code)(struct elf_file *file);
	const struct interpreter_type *interpreter; /* if it is known by a file's contents */
	const struct perf_map_dialect *perf_map;    /* if it can write a perf map */
};
