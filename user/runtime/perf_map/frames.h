/*
 * The frames of one process's generated code. No sample waits for a name, which may come only at
 * exit: a frame is named, and named again, as the files tell more.
 *
 * One address can be several functions in turn, so time is divided into epochs, each with a module
 * and frames of its own. A frame has a name only if that held for all its samples.
 */
#pragma once

#include "profile/selection.h"
#include "runtime/perf_map/dialect.h"
#include "runtime/perf_map/stream.h"

struct jit_frames {
	uint64_t identity;
	const struct runtime *writer; /* whose dialect the names are in, or NULL */
	struct jit_table tables[JIT_FORMATS];
	bool has_file; /* until then, times tell nothing */

	uint64_t epoch, epoch_start, first_seen;
	struct map current;	     /* the epoch's sightings, by address */
	VEC(struct sighting *) open; /* those whose name may yet change */
};

/* `identity` tells the process apart from all others. */
void jit_frames_init(struct jit_frames *frames, uint64_t identity);
void jit_frames_deinit(struct jit_frames *frames);

/* The frame for a sample, or -ENOMEM. */
int jit_frames_find(struct jit_frames *frames, struct bd_profile *profile, uint64_t address,
		    uint64_t time);
/* After the tables have changed. Returns 0 or -ENOMEM. */
int jit_frames_rename(struct jit_frames *frames, struct bd_profile *profile);
/* No entry that is still to come concerns the samples before `time`. */
void jit_frames_settle(struct jit_frames *frames, uint64_t time);
/* Call it last: it forgets the frames that nothing else has kept. */
void jit_frames_remap(struct jit_frames *frames, const struct selection *selection);
