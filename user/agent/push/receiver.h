/* One receiver's queue, and when to try it again. It belongs to the pushing thread. */
#pragma once

#include "agent/push/transfer.h"

/* What all receivers share. */
struct push_context {
	struct push_config *config;
	struct logger log;
	CURLM *multi;
};

struct receiver {
	const struct push_context *context;
	struct push_endpoint endpoint;
	struct push_counters counters;
	struct push_request *queue;   /* oldest first */
	struct push_request *sending; /* out of the queue, but still counted as queued */
	struct transfer transfer;
	struct map series;
	size_t max_bytes;
	uint64_t backoff_until; /* our own choice */
	uint64_t held_until;	/* its Retry-After, or its rate limit */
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
/* Starts a request if one is due. */
void receiver_tend(struct receiver *receiver);
/* Once libcurl has reported `code` for its transfer. */
void receiver_finish(struct receiver *receiver, CURLcode code);
