/*
 * Finds the native frame to which each of Ruby's frames belongs, without symbols. Each call of
 * vm_exec() keeps a tag on the native stack, and runs the frames up to one that is marked as an
 * entry. Between two such calls, a C function is found by its address.
 */
#pragma once

#include "runtime/interleave.h"

/* The hook `interleave` of an interpreter_type. */
size_t ruby_interleave(struct interleaving *interleaving, uint32_t *out);
