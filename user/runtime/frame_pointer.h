/*
 * Unwinds a frame of generated code by its frame pointer. That works only if this very frame has
 * set the pointer. Otherwise it belongs to a more distant caller, and the walk would reach the
 * thread's start without the frames in between. Where that may be so, the walk is cut.
 *
 * The functions that take a step return STEP_DONE, or a negative errno.
 */
#pragma once

#include "runtime/runtime.h"

/* What a runtime promises of its generated code. */
enum frame_pointers {
	FRAME_POINTERS_UNKNOWN,
	FRAME_POINTERS_SAVED, /* each frame saves it under its return address, but may set none */
	FRAME_POINTERS_KEPT,  /* each frame sets it */
};

int step_by_frame_pointer(struct runtime_step *step, enum frame_pointers promise);
/* The same, for code that is known to have made its frame. */
int step_out_of_frame(struct runtime_step *step, enum frame_pointers promise);
/* Ends the walk with this frame. */
int step_cut(struct runtime_step *step, enum bd_cut cause);
/* Ends the walk before this frame, whose return address the runtime made up. */
int step_cut_before(struct runtime_step *step, enum bd_cut cause);

/* A word of the sample's stack, or 0 if it was not copied. */
uint64_t step_word_at(const struct runtime_step *step, uint64_t address);
/* The mapping that a return address leads to, or NULL. */
const struct mapping *step_mapping_at(const struct runtime_step *step, uint64_t address);
