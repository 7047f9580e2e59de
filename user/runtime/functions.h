/*
 * Keeps the descriptions of interpreted functions that the sampler sends, by key, and turns a
 * sample's interpreted frames into frames of the profile. Nothing here reads the process, so a
 * script keeps its names after it has exited.
 */
#pragma once

#include "base/map.h"
#include "event/record.h"
#include "profile/profile.h"
#include "runtime/interpreter.h"

/* A zeroed one is empty. */
struct functions {
	struct map by_key;
	size_t bytes;
	/* The interpreted frames of the current sample, as they came and in the profile. */
	VEC(struct interpreted_frame) raw;
	VEC(int) frames;
	VEC(uint32_t) interleaved;
};

void functions_deinit(struct functions *functions);

/* Takes a RECORD_FUNCTION. One that is malformed, or finds no room, is passed over. */
int functions_add(struct functions *functions, const struct record *record, uint64_t now);
/* Forgets the functions that are no longer sampled. The sampler describes the others again. */
void functions_prune(struct functions *functions, uint64_t now);
/* Drops the cached indexes of frames. Call it when the profile is replaced. */
void functions_forget_frames(struct functions *functions);

/* The description with that key, if it may name frames of this sample. Otherwise NULL. */
const struct interpreted_function *functions_find(const struct functions *functions,
						  const struct sample_record *sample, uint64_t key);
/* The name that the sample's walk has found for its thread, or NULL. */
const char *functions_thread_name(const struct functions *functions,
				  const struct sample_record *sample);
/* Leaves the sample's user frames in `functions->interleaved`. Returns 0 or -ENOMEM. */
int functions_interleave(struct functions *functions, struct bd_profile *profile,
			 const struct sample_record *sample, struct interleaving *interleaving);
