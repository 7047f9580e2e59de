/*
 * The frames of one process's generated code. No sample waits for a name, since a map may be
 * written only at exit. Instead a frame is named, and renamed, as more of the files is read.
 *
 * Different functions can lie at one address over time. So time is divided into epochs, each with a
 * module and frames of its own. A frame gets a name only if that was right for all its samples.
 */
#pragma once

#include "profile/selection.h"
#include "runtime/perf_map/dialect.h"
#include "runtime/perf_map/stream.h"

struct jit_frames {
	uint64_t identity;
	const struct runtime *writer; /* whose dialect the names are in, or NULL */
	struct jit_table tables[JIT_FORMATS];
	bool has_file; /* until a file is found, there is only one epoch */

	uint64_t epoch, epoch_start, first_seen;
	struct map current;		    /* the sampled addresses of this epoch */
	VEC(struct sampled_address *) open; /* those whose name may yet change */
};

/* `identity` tells the process apart from all others. */
void jit_frames_init(struct jit_frames *frames, uint64_t identity);
void jit_frames_deinit(struct jit_frames *frames);

/* The frame for a sample, or -ENOMEM. */
int jit_frames_find(struct jit_frames *frames, struct bd_profile *profile, uint64_t address,
		    uint64_t time);
/* After the tables have changed. Returns 0 or -ENOMEM. */
int jit_frames_rename(struct jit_frames *frames, struct bd_profile *profile);
/* Makes the names of earlier epochs final. No unread entry may concern a sample before `time`. */
void jit_frames_settle(struct jit_frames *frames, uint64_t time);
/* Call it after all other remapping: it forgets the frames that nothing else has kept. */
void jit_frames_remap(struct jit_frames *frames, const struct selection *selection);
