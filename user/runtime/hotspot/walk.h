/* Names and unwinds the frames of a JVM's generated code, from what has been read of it. */
#pragma once

#include "runtime/hotspot/known_code.h"
#include "runtime/runtime.h"

/* Asks for all the code and the methods that the rest of the stack may be running. 0 or -ENOMEM. */
int java_want_stack(struct known_code *code, const struct runtime_step *step);
/* Sets the step's frame, and moves the walk to the caller. STEP_DONE or -ENOMEM. */
int java_name_frame(struct known_code *code, struct bd_profile *profile, struct runtime_step *step);
int java_unwind_frame(const struct known_code *code, struct runtime_step *step);

/* Bits in the walk's second note. */
enum java_note {
	NOTE_HAS_ASKED = 1, /* for the code on its stack */
	NOTE_UNPACKS = 2,   /* the frames so far are being rebuilt by deoptimization */
};

static inline uint32_t *java_notes(const struct runtime_step *step)
{
	return &step->walk->runtime_notes[1];
}
