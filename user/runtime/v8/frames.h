/* Turns the descriptions that V8's walk has sent into frames of the profile. */
#pragma once

#include "profile/language.h"
#include "runtime/runtime.h"
#include "runtime/v8/scripts.h"

/* The most inlined calls that are followed in one frame. */
#define V8_INLINING_DEPTH_MAX 64

/* What is kept for one process. */
struct v8_frames {
	struct map cache; /* frames of the profile, plus one, by key and position */
	struct v8_scripts scripts;
};

/* The naming of one sample's frames. */
struct v8_naming {
	struct v8_frames *frames;
	const struct runtime_host *host;
	const struct record *sample;
	bool awaits_source; /* a frame lacks a line that the next reading may bring */
};

/* These return the index of a frame, or -ENOMEM. What is not known is left unnamed. */

/* `fact` is about the frame's function. `may_inline`: it runs optimized code that was not found. */
int v8_function_frame(struct v8_naming *naming, const struct interpreted_frame *fact,
		      bool may_inline);
/* The frame at `address` in the optimized code with that key. */
int v8_code_frame(struct v8_naming *naming, uint64_t key, uint64_t address);
