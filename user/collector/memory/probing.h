/*
 * Decides how each target's allocations are seen, and sets the probes for that. A process that has
 * the preloaded library needs none, unless it has an allocator that the library does not cover.
 * Whatever cannot be seen is told to the user, and is marked in the profile's events.
 */
#pragma once

#include "base/map.h"
#include "capture/bpf/memory_hooks.h"
#include "collector/memory/scanned_files.h"
#include "preload/settings.h"
#include "process/spaces.h"

struct probed_process;

struct probing {
	struct context *context;
	const struct spaces *spaces;
	const struct memory_hooks *hooks; /* NULL without a memory event */
	struct scanned_files files;
	struct map processes; /* by pid */
	VEC(struct probed_process *) undecided;
	size_t probed_count; /* the processes that have probes */
	bool is_attaching, is_closing, has_ended;
	fd_list preload_probes, unwanted;
	char preload[PRELOAD_PATH_MAX]; /* empty unless it is in use */
	uint64_t created;
	uint64_t told; /* a bit for each notice that has been given */
};

PART probing_init(struct probing *probing, struct context *context, const struct spaces *spaces);

/* For a mapping that was read from /proc, and so does not pass through the merge. */
void probing_note_mapping(struct probing *probing, const struct record *mapping, uint64_t space);
/*
 * The process `pid` is about to exec `program`. Probes the program's own allocator, if it has one,
 * and readies the preloaded library. This blocks.
 */
void probing_prepare_exec(struct probing *probing, uint32_t pid, const char *program);
