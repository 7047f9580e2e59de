/* Decodes V8's tables from places in code to places in a script. They may hold anything. */
#pragma once

#include "base/cursor.h"

/* A SourcePosition. Either part is -1 if there is none. */
struct v8_position {
	int32_t offset;	  /* in the script, in characters */
	int32_t inlining; /* the index of the inlined call that it lies in */
};

#define V8_NO_POSITION ((struct v8_position){-1, -1})

/* The position of the bytecode or instruction at `offset`, by a source position table. */
struct v8_position v8_position_at(struct cursor table, uint32_t version, uint64_t offset);
/*
 * The position of the call that returns to `offset`, in code from the Maglev of Node 24. That has
 * no position table, but says where each call would go on if the code were deoptimized.
 */
struct v8_position v8_position_of_call(struct cursor safepoints, struct cursor relocations,
				       uint64_t offset);
/*
 * Moves from inside an inlined function to its call. `function` gets that function's index among
 * those inlined, or -1 for the code's own. False if the table has no such call.
 */
bool v8_leave_inlined(struct cursor inlining, struct v8_position *position, int32_t *function);
/*
 * The offset of the bytecode that baseline code at `offset` was made from, or -1. `sizes` has the
 * size of each bytecode, and `offsets` that of the code for each one of this function.
 */
int64_t v8_baseline_bytecode(struct cursor offsets, struct cursor bytecodes, struct cursor sizes,
			     uint64_t offset);
