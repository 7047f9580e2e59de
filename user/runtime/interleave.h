/*
 * Puts interpreted frames among the native ones of the same sample, in call order. They take the
 * place of the interpreter's own native frames; those of extensions and libraries stay.
 */
#pragma once

#include <stdbool.h>

#include "base/vec.h"
#include "event/record.h"
#include "shared/interpreter.h"

/* Where the unwinder was at one native frame. */
struct native_place {
	uint64_t address, sp;
	bool is_generated;
	bool is_embedded;	      /* in a file, but made by a runtime's compiler */
	bool is_interpreter, is_loop; /* of a generated frame: see struct runtime_step */
};

/* Frames are indexes in a profile, innermost first. */
struct interleaving {
	const struct bd_profile *profile;
	const struct sample_record *sample;
	const struct interpreted_stack *stack;
	struct interpreted_frame *raw; /* a copy, in which a language may set anchors */
	const int *interpreted;	       /* one for each of `raw`; negative if it is to be left out */
	int state; /* the frame for a wait on the global lock or for a collection, or negative */
	const uint32_t *native;
	const struct native_place *places; /* one for each of `native` */
	size_t native_count;
	bool native_is_whole;
	bool keep_interpreter; /* keep the interpreter's own native frames too */
	bool is_uncertain;     /* the result: interpreted frames are missing or may be misplaced */
};

/* Takes the native frames. functions_interleave() adds the interpreted ones. */
static inline void interleaving_init(struct interleaving *interleaving, const uint32_t *native,
				     const struct native_place *places, size_t count, bool is_whole,
				     bool keep_interpreter)
{
	*interleaving = (struct interleaving){.native = native,
					      .places = places,
					      .native_count = count,
					      .native_is_whole = is_whole,
					      .keep_interpreter = keep_interpreter};
}

/* Whether a native frame is the interpreter's own, and whether it is a call of its loop. */
bool interleave_is_interpreter(const struct interleaving *interleaving, size_t index);
bool interleave_is_loop(const struct interleaving *interleaving, size_t index);

/* The index of the first native frame beyond all interpreted ones; `native_count` if unknown. */
size_t interleave_first_outside(const struct interleaving *interleaving);

/* `out` has room for both kinds and one more. Returns how many it holds. */
size_t interleave_frames(struct interleaving *interleaving, uint32_t *out);
