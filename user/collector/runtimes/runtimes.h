/*
 * The processes that hold a runtime or generate code, and the runtimes in each. This is the
 * collector's side of runtime/runtime.h: it recognises runtimes by their files' names, has their
 * readings run, and asks them about each frame of generated code and about threads' names.
 */
#pragma once

#include "collector/context/context.h"
#include "runtime/functions.h"
#include "runtime/notices.h"

#define UNOWNED_PATHS 256

struct runtimes {
	struct context *context;
	const struct spaces *spaces;
	const struct runtime *const *table;
	struct runtime_host host;
	struct runtime_notices notices;
	struct functions functions;
	void *shared[RUNTIMES_MAX]; /* each runtime's own, in the order of `table` */
	struct map processes;	    /* by address space */
	struct map by_pid;	    /* those of them that have not called exec */
	uint64_t polled_at, poll_at;
	uint64_t readable_at;		 /* when it last saw a process that is read from outside */
	uint64_t unowned[UNOWNED_PATHS]; /* hashes of recent paths that no runtime owns */
	/* These are for readings.c. */
	QUEUE(struct reading) held;
	uint64_t drained_until;
	size_t open_memories;
};

/* `table` ends with NULL, as runtime_table does. */
PART runtimes_init(struct runtimes *runtimes, struct context *context, const struct spaces *spaces,
		   const struct runtime *const *table);

/* Reports a mapping that bypassed the merge. */
void runtimes_note_mapping(struct runtimes *runtimes, const struct record *mapping, uint64_t space);
/*
 * Gives a process the runtime that was recognised by a file's contents. `seen` needs only the ids
 * of the address space and of one of its threads, and a time at which they held.
 */
void runtimes_attach(struct runtimes *runtimes, const struct record *seen,
		     const struct runtime *runtime, const struct interpreter *interpreter,
		     bool is_walked);

/*
 * Sees each sample before it is unwound, and finds the name that a runtime has for its thread, or
 * NULL. That is valid until the next round. Returns 0 or MUST_WAIT.
 */
int runtimes_note_sample(struct runtimes *runtimes, const struct record *sample,
			 struct waiter *waiter, const char **thread_name);
/* Fills `set` for a sample that has labels. Returns 0 or MUST_WAIT. */
int runtimes_find_labels(struct runtimes *runtimes, const struct record *sample,
			 struct waiter *waiter, struct label_set *set);
/*
 * Sets `step->frame` for the frame that the walk has come to. If `unwinds`, it also takes the walk
 * on to the caller. Returns 0, -ENOMEM, or MUST_WAIT with the walk left as it was.
 */
int runtimes_step(struct runtimes *runtimes, struct runtime_step *step, bool unwinds,
		  struct waiter *waiter);
/* Calls `name_stack`. Returns 0, STEP_NOT_MINE if there is none to call, -ENOMEM or MUST_WAIT. */
int runtimes_name_stack(struct runtimes *runtimes, struct runtime_stack *stack,
			struct waiter *waiter);
/* Whether the native frames show an interpreter at work whose own frames the sample lacks. */
bool runtimes_miss_frames(const struct runtimes *runtimes, const struct record *sample,
			  const struct space_view *view, const uint32_t *frames, size_t count);

/* Whether naming has been tried for the generated frames of a sample taken at `time`. */
bool runtimes_have_named(const struct runtimes *runtimes, uint64_t space, uint64_t time);
/* The same for all processes and a request that began to wait at `time`. Starts due readings. */
bool runtimes_catch_up(struct runtimes *runtimes, uint64_t time);
/* Whether some process could be read only while the rings are still drained. */
bool runtimes_need_records(const struct runtimes *runtimes);
