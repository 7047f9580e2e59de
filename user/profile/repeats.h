/*
 * Finds the samples that several inputs of a merge hold, as overlapping snapshots of one collector
 * do, so that they count once. Where that cannot be exact, the input is refused.
 */
#pragma once

#include "base/map.h"
#include "profile/profile.h"

/* A part of an earlier profile's span, by the wall clock. */
struct held_span {
	uint64_t start, end;
	uint64_t clock_offset;		      /* the wall clock less the profile's own */
	uint64_t run, host, events, contents; /* the last three are hashes */
	size_t input;
	bool is_whole;	   /* it has every sample of its events, each with its own time */
	bool is_listed;	   /* its samples are in `samples` */
	bool reaches_back; /* it has waits that began before `start` */
};

/* A zeroed one is empty. */
struct repeats {
	VEC(char *) inputs; /* their names */
	VEC(struct held_span) held;
	struct map samples; /* a set of hashes, of a bounded size */
};

void repeats_deinit(struct repeats *repeats);

/*
 * Begins an input. It may be several profiles, such as a history, which are taken to hold no sample
 * twice. Returns 0 or -ENOMEM.
 */
int repeats_begin_input(struct repeats *repeats, const char *name);

/* `copy` is NULL if all of the profile is new. Otherwise it is a new part, which may be changed. */
typedef int repeats_add_fn(struct bd_profile *copy, void *context, struct bd_error *error);

/* Calls `add` for what no earlier input holds. -EEXIST if that cannot be told exactly. */
int repeats_add_new(struct repeats *repeats, const struct bd_profile *profile, repeats_add_fn *add,
		    void *context, struct bd_error *error);
