/*
 * Names the V8 frames of a stack that has been unwound, by the facts that the walk in BPF has
 * reported. Builtins are left out. One that runs in a function's frame, as the interpreter does,
 * gives way to that function.
 */
#pragma once

#include "runtime/v8/frames.h"

/* Fills in the results of `stack`. Returns 0 or -ENOMEM. */
int v8_name_stack(struct v8_naming *naming, const struct v8_layout *layout,
		  struct runtime_stack *stack);
