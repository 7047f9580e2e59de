/* Turns a profile into requests that each fit a receiver's limits. */
#pragma once

#include "agent/push/backend.h"

struct push_request {
	struct push_request *next;
	uint64_t samples;
	uint64_t made; /* by CLOCK_BOOTTIME */
	unsigned int tries;
	size_t plain_size, size;
	char body[];
};

/*
 * Returns a list, to be freed request by request. Samples that are in none of them are counted as
 * given up. `job` comes with its `config`, `counters` and `series`.
 */
struct push_request *batch_profile(const struct backend *backend, struct push_job *job,
				   const struct bd_profile *profile, size_t max_bytes);

/*
 * A profile of just these rows and the names that they use; NULL without memory. With
 * `one_event`, the rows all have the same event, and it is the only one kept.
 */
struct bd_profile *batch_piece(const struct bd_profile *profile, const struct total *rows,
			       size_t count, bool one_event);
