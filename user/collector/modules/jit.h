/*
 * The processes that generate code, and the jobs that read their perf maps and jitdump files. A
 * process is taken hold of when it maps such code, and read while it is sampled and when it ends.
 */
#pragma once

#include "collector/context/context.h"
#include "process/spaces.h"
#include "profile/selection.h"
#include "runtime/perf_map/jvm_barriers.h"
#include "runtime/perf_map/runtimes.h"
#include "unwind/unwind.h"

struct jit {
	struct context *context;
	const struct spaces *spaces;
	bool jvm_attach;

	struct map processes; /* by address space */
	size_t readers, bytes;
	uint64_t asked_at; /* when the latest request began to wait */
	uint64_t tended_at;
	size_t warnings;
	uint8_t advised[JIT_RUNTIMES]; /* enum jit_lack bits */
};

void jit_init(struct jit *jit, struct context *context, const struct spaces *spaces,
	      bool jvm_attach);
void jit_deinit(struct jit *jit);

/* Takes any record, once the address spaces have. */
void jit_apply(struct jit *jit, const struct record *record);
/* The frame for an address in a sample's generated code, or -ENOMEM. */
int jit_frame(struct jit *jit, const struct record *sample, uint64_t address);

/* What the frame pointers of a process's generated code are worth. */
struct jit_traits {
	enum jit_runtime runtime;
	bool keeps_frame_pointers; /* in every function, as its runtime promises */
	const struct jvm_barriers *barriers;
};

/*
 * For a sample that has passed through generated code; valid until the next poll.
 * Returns 0, MUST_WAIT or -ENOMEM.
 */
int jit_traits(struct jit *jit, const struct record *sample, const struct space_view *view,
	       enum pc_kind kind, struct waiter *waiter, struct jit_traits *traits);

/* Starts the jobs that are due. */
void jit_poll(struct jit *jit);

/* Whether the files have been looked at since a sample's time. */
bool jit_has_looked(const struct jit *jit, uint64_t space, uint64_t time);
/* For a request that began to wait at `time`: whether all files have been read since. */
bool jit_catch_up(struct jit *jit, uint64_t time);
/* After all else has been carried. */
void jit_remap(struct jit *jit, const struct selection *selection);
