/*
 * Turns a profile into requests that each fit a receiver's limits. A request holds one series:
 * one event, with one set of labels. Pyroscope judges each series of a request on its own, and
 * fails the request after storing the others, so a request with several could not be sent again.
 */
#pragma once

#include "command/agent/push/backend.h"

struct push_request {
	struct push_request *next;
	uint64_t samples;
	uint64_t made; /* by CLOCK_BOOTTIME; the same for all requests of one profile */
	unsigned int tries;
	unsigned int refusals; /* the tries that the receiver answered */
	bool is_under_way;
	size_t plain_size, size;
	char body[];
};

/*
 * Returns a list, to be freed request by request. Samples that are in none of them are counted as
 * given up. `job` comes with its `config`, `counters` and `sets`.
 */
struct push_request *batch_profile(const struct backend *backend, struct push_job *job,
				   const struct bd_profile *profile, size_t max_bytes);

/*
 * Fills `samples`, which has an item for each sample of the job's profile, trimmed to what a store
 * accepts. Their tasks and stacks are added to that profile. Returns 0 or -ENOMEM.
 */
int fit_samples(const struct backend *backend, struct push_job *job, struct push_sample *samples);
/*
 * Fills `names`, which has an item for each sample, with the base name of the executable, or with
 * 0 where that is not known. Returns 0 or -ENOMEM.
 */
int executables_find(struct bd_profile *profile, string_id *names);

struct fitted_labels {
	uint64_t series; /* a hash of the labels that make a series, or 0 without any */
	bool is_trimmed;
};

/* Replaces a task's `program_labels`. `process` is a hash of its names. Returns 0 or -ENOMEM. */
int fit_labels(const struct backend *backend, struct push_job *job, uint64_t process,
	       struct profile_task *task, struct fitted_labels *fitted);
