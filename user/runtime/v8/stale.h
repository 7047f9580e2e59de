/* Tells what a dead frame has left on the stack from a return address, without instructions. */
#pragma once

#include "runtime/runtime.h"

/*
 * Whether the interrupted code has made its frame, although an address in code lies on top of the
 * stack. False where that is in doubt. It may also return a negative errno.
 */
int v8_top_is_stale(const struct runtime_step *step);
