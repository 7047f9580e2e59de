/*
 * The interpreted functions that the sampler has described, by key, and their frames in a
 * profile. Nothing here needs the process, so a script keeps its names after it has exited.
 */
#pragma once

#include "base/map.h"
#include "event/record.h"
#include "profile/profile.h"
#include "runtime/interleave.h"

/* A zeroed one is empty. */
struct functions {
	struct map by_key;
	size_t bytes;
	VEC(int) frames; /* of the sample that is being woven */
	VEC(uint32_t) interleaved;
};

void functions_deinit(struct functions *functions);

/* Takes a RECORD_FUNCTION. One that is malformed, or finds no room, is passed over. */
int functions_add(struct functions *functions, const struct record *record, uint64_t now);
/* Forgets those that the sampler would have described again, if they were still being met. */
void functions_tidy(struct functions *functions, uint64_t now);
/* For when the profile has been replaced. */
void functions_forget_frames(struct functions *functions);

/*
 * Leaves the sample's user frames in `functions->woven`. `interleaving` holds the native ones, and
 * gets the rest. Returns 0 or -ENOMEM.
 */
int functions_interleave(struct functions *functions, struct bd_profile *profile,
			 const struct sample_record *sample, struct interleaving *interleaving);
