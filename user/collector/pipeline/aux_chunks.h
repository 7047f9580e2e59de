/*
 * Takes hardware trace from the merge to the profile and the callback, and passes the records that
 * it decodes from Arm SPE on to the walker. A chunk is older than its place in the merge, so this
 * part remembers which address space each pid had before.
 */
#pragma once

#include "capture/aux/capture.h"
#include "collector/delivery/chunks.h"
#include "collector/pipeline/ledgers.h"
#include "collector/stacks/walker.h"

struct aux_chunks {
	struct context *context;
	struct aux_capture *capture; /* NULL without hardware trace */
	const struct aux_options *options;
	const struct spaces *spaces;
	struct tasks *tasks;
	struct walker *walker;
	struct ledgers *ledgers;

	struct map former_spaces;     /* by pid */
	struct record_list undecoded; /* chunks that wait for the walker to have room */
	/* The table of mappings that was last stored in the profile, and its process. */
	struct mappings *stored;
	uint32_t stored_pid;
};

PART aux_chunks_init(struct aux_chunks *chunks, struct context *context,
		     struct aux_capture *capture, const struct aux_options *options,
		     const struct spaces *spaces, struct tasks *tasks, struct walker *walker,
		     struct ledgers *ledgers);

/* Sees any record as it leaves the merge, before the address spaces do. True if it took it over. */
bool aux_chunks_take(struct aux_chunks *chunks, struct record *record);
