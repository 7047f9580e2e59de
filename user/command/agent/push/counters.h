/* Counts, for each receiver, the samples that were sent or given up, and writes them as metrics. */
#pragma once

#include "command/agent/push/config.h"

/* How one try of a request ended, and why samples were given up. */
enum push_outcome {
	PUSH_ACCEPTED,
	PUSH_PARTLY_REJECTED,
	PUSH_REFUSED,
	PUSH_TOO_LARGE,
	/* These are tried again. */
	PUSH_UNAVAILABLE,
	PUSH_UNREACHABLE,
	PUSH_TIMED_OUT,
	PUSH_TLS_FAILED,
	PUSH_NO_CREDENTIALS,
	PUSH_NO_MEMORY,
	/* These happen in the queue. */
	PUSH_QUEUE_FULL,
	PUSH_EXPIRED,
	PUSH_OUTCOMES,
};

enum push_trim {
	TRIM_STACK,
	TRIM_LABEL,
	TRIM_SERIES,
	PUSH_TRIMS,
};

struct push_counters {
	char url[PUSH_MAX_URL];
	uint64_t samples[PUSH_OUTCOMES], tries[PUSH_OUTCOMES];
	uint64_t trimmed_samples[PUSH_TRIMS];
	uint64_t sent_bytes, splits, rejected_profiles;
	uint64_t queued_samples, queued_bytes;
};

/* "queue_full" and the like. */
const char *push_outcome_name(enum push_outcome outcome);

void push_counters_write(const struct push_counters *counters, size_t count, struct writer *out);
