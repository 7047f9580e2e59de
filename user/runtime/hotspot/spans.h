/*
 * Decides which inlined method each instruction of an nmethod belongs to. The JVM records that only
 * at calls and at polls, unless it runs with -XX:+DebugNonSafepoints.
 */
#pragma once

#include "runtime/hotspot/blobs.h"

struct pc_desc {
	uint32_t offset, scope;
	bool is_trap; /* the call gives the frame up to the interpreter */
};

/* Fills in the spans. The prologue ends at `body`, and `descs` are in order. 0 or -ENOMEM. */
int find_scope_spans(struct blob *blob, const struct stack_segment *code, const uint8_t *marks,
		     uint32_t body, const struct pc_desc *descs, size_t count);
uint32_t span_scope_at(const struct blob *blob, uint32_t offset);
