/* Queues the requests for one receiver, and schedules retries. Only the pushing thread uses it. */
#pragma once

#include "command/agent/push/transfer.h"

/* What all receivers share. */
struct push_context {
	struct push_config *config;
	struct logger log;
	CURLM *multi;
};

/* Pyroscope may take half a second over a request, and a machine has hundreds of series. */
#define PARALLEL_REQUESTS_MAX 32

/* One try that is under way. */
struct attempt {
	struct push_request *request; /* NULL while the place is free */
	unsigned int failures_before;
	struct push_transfer transfer;
};

struct receiver {
	const struct push_context *context;
	struct push_endpoint endpoint;
	struct push_counters counters;
	struct push_request *queue; /* oldest first, with those that are under way */
	struct attempt attempts[PARALLEL_REQUESTS_MAX];
	unsigned int under_way;
	unsigned int parallel; /* 1 after a failure, and one more with each success */
	unsigned int failures; /* in a row; tries that were under way together count once */
	struct label_sets sets;
	size_t max_bytes;
	uint64_t backoff_until; /* the end of our own back-off after a failure */
	uint64_t held_until;	/* the end of the receiver's Retry-After or rate limit */
	uint64_t quiet_until[PUSH_OUTCOMES];
	bool reported_failing;
};

/* NULL without memory. */
struct receiver *receiver_create(const struct push_context *context,
				 const struct push_endpoint *endpoint);
/* Drops what is queued. NULL is allowed. */
void receiver_destroy(struct receiver *receiver);

void receiver_add(struct receiver *receiver, const struct bd_profile *profile);
/* Counts samples that never reached the queue. */
void receiver_give_up(struct receiver *receiver, uint64_t samples, enum push_outcome cause);

/* When it will next have a request to start; 0 while it sends one, UINT64_MAX if it has none. */
uint64_t receiver_due(const struct receiver *receiver);
/* When receiver_start_due() can start a request, if no reply comes first; or UINT64_MAX. */
uint64_t receiver_next_start(const struct receiver *receiver);
/* Starts the requests that are due. */
void receiver_start_due(struct receiver *receiver);
/* Once libcurl has reported `code` for `handle`, which may be another receiver's. */
void receiver_finish(struct receiver *receiver, const CURL *handle, CURLcode code);
