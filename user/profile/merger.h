/*
 * Merges profiles into one: of other times, other boots or other hosts. Their monotonic clocks have
 * nothing in common, so the result's times are nanoseconds since 1970.
 *
 * Weights always add up exactly. To bound the result's size, samples can be summed over steps of
 * time (see rollup.h). Hardware trace is left out.
 */
#pragma once

#include "profile/repeats.h"
#include "profile/rollup.h"
#include "profile/spikes.h"

/* A collector's ledgers count from its start. This is how much of them the result has. */
struct counted_run {
	uint64_t id;
	uint64_t metadata_delivered, metadata_dropped, metadata_resyncs;
	VEC(struct profile_event) events; /* by the result's indexes */
};

struct profile_merger {
	struct rollup rollup;	/* its `profile` is the result so far */
	size_t byte_limit;	/* of the result's memory; 0 for none */
	struct spikes *spikes;	/* sees all that is added; may be NULL */
	size_t inputs;		/* how many were added */
	uint64_t offered;	/* the samples that they had before any filter */
	coverage_list coverage; /* the result gets it in merger_finish() */
	struct strings hosts;
	uint64_t weight;
	VEC(struct counted_run) runs;
	struct repeats repeats; /* only inputs that are begun there are checked for them */
};

/* `step` and `row_limit` are as in struct rollup. Returns 0 or -ENOMEM. */
int merger_init(struct profile_merger *merger, uint64_t step, size_t row_limit);
void merger_deinit(struct profile_merger *merger);

/*
 * Fails with -EINVAL if only some of the profiles have times, with -E2BIG past a limit, and as
 * repeats_add_new(). After a failure the merger is of no more use.
 */
int merger_add(struct profile_merger *merger, const struct bd_profile *profile,
	       struct bd_error *error);
/*
 * Adds what passes `filter`, whose times count from 1970. A profile that lies outside the filter's
 * span adds nothing at all. Waits in `profile` are clipped to that span.
 */
int merger_add_filtered(struct profile_merger *merger, struct bd_profile *profile,
			const struct bd_filter *filter, struct bd_error *error);

/* Hands the result over. It cannot fail. */
struct bd_profile *merger_finish(struct profile_merger *merger);
