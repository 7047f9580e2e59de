/*
 * Finds the address spaces that hold an interpreter, and tells the sampler and the runtimes. Each
 * large executable mapping of a file is looked at once, as soon as it is seen.
 */
#pragma once

#include "capture/bpf/interpreters.h"
#include "collector/runtimes/runtimes.h"

struct interpreters {
	struct context *context;
	const struct spaces *spaces;
	struct runtimes *runtimes;
	struct map files;    /* to a struct candidate_file, by a hash of what is mapped */
	struct map attached; /* to a struct attached, by address space */
	VEC(struct candidate_file *) unsettled; /* those that a job is still examining */
	uint64_t last_settled;
	uint64_t next_load; /* from this time on, walks are loaded in case they are needed */
	uint32_t next_kind;
};

PART interpreters_init(struct interpreters *interpreters, struct context *context,
		       const struct spaces *spaces, struct runtimes *runtimes);

/* Reports a mapping that bypassed `peek`, or whose record lacks its address space. */
void interpreters_note_mapping(struct interpreters *interpreters, const struct record *mapping,
			       uint64_t space);
/* For a fork whose parent's mappings were noted only after the fork was peeked at. */
void interpreters_note_fork(struct interpreters *interpreters, const struct record *fork);
/* Whether all files have been looked at. Those whose job is stuck do not count. */
bool interpreters_are_settled(const void *self);
