/* Reads an nmethod's debug information: which methods were inlined where. */
#pragma once

#include "runtime/hotspot/blobs.h"

/*
 * Fills in the scopes, the spans and the returns of `blob`. `marks` is from tracer_marks().
 * False if the information is not whole.
 */
bool scopes_read(struct blob *blob, struct vm *vm, const struct stack_segment *code,
		 const uint8_t *marks, struct method_cache *methods);
