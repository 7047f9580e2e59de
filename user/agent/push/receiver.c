#include "agent/push/receiver.h"

#include <inttypes.h>

#define MAX_TRIES 10
#define MAX_BACKOFF (300 * NS_PER_S)
#define MAX_AGE (3600 * NS_PER_S) /* Pyroscope refuses anything older */
#define MIN_REQUEST_BYTES (32 * KIB)
#define LOG_INTERVAL (60 * NS_PER_S)

struct receiver *receiver_create(const struct push_context *context,
				 const struct push_endpoint *endpoint)
{
	struct receiver *receiver = calloc(1, sizeof(*receiver));

	if (!receiver)
		return NULL;
	receiver->context = context;
	receiver->endpoint = *endpoint;
	receiver->max_bytes = endpoint->backend->max_bytes;
	memcpy(receiver->counters.url, endpoint->url, sizeof(endpoint->url));
	return receiver;
}

static struct push_request *take_first(struct push_request **list)
{
	struct push_request *first = *list;

	*list = TAKE(first->next);
	return first;
}

void receiver_destroy(struct receiver *receiver)
{
	if (!receiver)
		return;
	transfer_stop(&receiver->transfer, receiver->context->multi);
	while (receiver->queue)
		free(take_first(&receiver->queue));
	free(receiver->sending);
	map_deinit(&receiver->series);
	free(receiver);
}

/* A receiver may stay down for days: each kind of trouble gets a line a minute. */
static bool may_log(struct receiver *receiver, enum push_outcome outcome)
{
	uint64_t now = now_ns();

	if (now < receiver->quiet_until[outcome])
		return false;
	receiver->quiet_until[outcome] = now + LOG_INTERVAL;
	return true;
}

static void log_given_up(struct receiver *receiver, uint64_t samples, enum push_outcome cause)
{
	if (samples && may_log(receiver, cause))
		log_warning(&receiver->context->log, "push to %s: gave up %" PRIu64 " samples: %s",
			    receiver->endpoint.url, samples, push_outcome_name(cause));
}

void receiver_give_up(struct receiver *receiver, uint64_t samples, enum push_outcome cause)
{
	receiver->counters.samples[cause] += samples;
	log_given_up(receiver, samples, cause);
}

/* Returns the number of its samples. */
static uint64_t retire(struct receiver *receiver, struct push_request *request)
{
	uint64_t samples = request->samples;

	receiver->counters.queued_samples -= samples;
	receiver->counters.queued_bytes -= request->size;
	free(request);
	return samples;
}

void receiver_add(struct receiver *receiver, const struct bd_profile *profile)
{
	struct push_counters *counters = &receiver->counters;
	struct push_job job = {.config = receiver->context->config,
			       .counters = counters,
			       .series = &receiver->series};
	uint64_t too_large = counters->samples[PUSH_TOO_LARGE], overflow = 0;
	struct push_request **end = &receiver->queue;

	while (*end)
		end = &(*end)->next;
	*end = batch_profile(receiver->endpoint.backend, &job, profile, receiver->max_bytes);
	log_given_up(receiver, counters->samples[PUSH_TOO_LARGE] - too_large, PUSH_TOO_LARGE);
	for (const struct push_request *request = *end; request; request = request->next) {
		counters->queued_samples += request->samples;
		counters->queued_bytes += request->size;
	}
	/* The recent past is worth more than the distant one. */
	while (receiver->queue && counters->queued_bytes > job.config->settings.queue_bytes)
		overflow += retire(receiver, take_first(&receiver->queue));
	receiver_give_up(receiver, overflow, PUSH_QUEUE_FULL);
}

/* Between half of the doubled wait and all of it, so that many hosts do not return at once. */
static uint64_t backoff(const struct receiver *receiver, unsigned int tries)
{
	uint64_t first = MIN(receiver->context->config->settings.backoff_ns, MAX_BACKOFF);
	uint64_t longest = MIN(first << (tries - 1), MAX_BACKOFF);

	return longest - hash_pair(now_ns(), (uintptr_t)receiver) % (longest / 2 + 1);
}

static void report(struct receiver *receiver, const struct transfer_result *result, bool again)
{
	const struct logger *log = &receiver->context->log;
	const char *url = receiver->endpoint.url, *note = result->note.message;

	if (result->outcome == PUSH_ACCEPTED) {
		if (receiver->reported_failing)
			log_notice(log, "push to %s: working again", url);
		receiver->reported_failing = false;
		if (*note && may_log(receiver, PUSH_ACCEPTED))
			log_warning(log, "push to %s: accepted, with a warning: %s", url, note);
	} else if (may_log(receiver, result->outcome)) {
		log_warning(log, "push to %s: %s: %s", url, again ? "will try again" : "gave up",
			    note);
		receiver->reported_failing = true;
	}
}

static void conclude(struct receiver *receiver, const struct transfer_result *result)
{
	struct push_request *request = TAKE(receiver->sending);
	struct push_counters *counters = &receiver->counters;
	uint64_t rate = receiver->endpoint.backend->bytes_per_second, now = now_ns();
	bool transient = result->outcome >= PUSH_UNAVAILABLE;
	bool again = transient && ++request->tries < MAX_TRIES;

	counters->tries[result->outcome]++;
	counters->rejected_profiles += result->rejected_profiles;
	report(receiver, result, again);
	receiver->held_until = now + result->retry_after_ns;
	receiver->backoff_until = transient ? now + backoff(receiver, request->tries) : 0;
	if (again) {
		request->next = receiver->queue;
		receiver->queue = request;
		return;
	}
	if (result->outcome == PUSH_ACCEPTED) {
		counters->sent_bytes += request->size;
		receiver->held_until += rate ? request->plain_size * NS_PER_S / rate : 0;
	} else if (result->outcome == PUSH_TOO_LARGE) {
		receiver->max_bytes =
			MAX(MIN(receiver->max_bytes, request->plain_size / 2), MIN_REQUEST_BYTES);
	}
	counters->samples[result->outcome] += retire(receiver, request);
}

uint64_t receiver_due(const struct receiver *receiver)
{
	if (receiver->sending)
		return 0;
	return receiver->queue ? MAX(receiver->backoff_until, receiver->held_until) : UINT64_MAX;
}

void receiver_tend(struct receiver *receiver)
{
	const struct push_context *context = receiver->context;
	struct transfer_result result;
	uint64_t expired = 0;

	while (receiver->queue && clock_ns(CLOCK_BOOTTIME) - receiver->queue->made > MAX_AGE)
		expired += retire(receiver, take_first(&receiver->queue));
	receiver_give_up(receiver, expired, PUSH_EXPIRED);
	if (receiver->sending || !receiver->queue || receiver_due(receiver) > now_ns())
		return;
	receiver->sending = take_first(&receiver->queue);
	if (!transfer_start(&receiver->transfer, context->multi, &context->config->settings,
			    &receiver->endpoint, receiver->sending, &result))
		conclude(receiver, &result);
}

void receiver_finish(struct receiver *receiver, CURLcode code)
{
	struct transfer_result result;

	transfer_judge(&receiver->transfer, code, &result);
	transfer_stop(&receiver->transfer, receiver->context->multi);
	conclude(receiver, &result);
}
