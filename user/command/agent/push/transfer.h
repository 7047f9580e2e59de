/* Sends one request once, with libcurl, and classifies the result. */
#pragma once

#include "command/agent/push/batch.h"
#include "command/agent/push/credentials.h"

/* A zeroed one is idle. It must not move while it runs. */
struct push_transfer {
	CURL *handle; /* NULL while idle */
	const struct backend *backend;
	struct credentials credentials;
	size_t body_size;
	char problem[CURL_ERROR_SIZE];
	char reply[1024]; /* its beginning */
	size_t reply_size;
};

struct transfer_result {
	enum push_outcome outcome;
	bool may_be_stored; /* the receiver may have kept it, so a retry could count it twice */
	uint64_t retry_after_ns, rejected_profiles;
	struct bd_error note; /* for the log, if there is anything to say; it holds no secret */
};

/* False, with `result` filled in, if it could not start. `request` must outlive the transfer. */
bool transfer_start(struct push_transfer *transfer, CURLM *multi,
		    const struct push_settings *settings, const struct push_endpoint *endpoint,
		    const struct push_request *request, struct transfer_result *result);
/* Once libcurl has reported `code` for it. */
void transfer_judge(const struct push_transfer *transfer, CURLcode code,
		    struct transfer_result *result);
/* Leaves it idle, whatever it was doing. */
void transfer_stop(struct push_transfer *transfer, CURLM *multi);
