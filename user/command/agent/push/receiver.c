#include "command/agent/push/receiver.h"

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
	receiver->parallel = 1;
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
	for (size_t i = 0; i < ARRAY_SIZE(receiver->attempts); i++)
		transfer_stop(&receiver->attempts[i].transfer, receiver->context->multi);
	while (receiver->queue)
		free(take_first(&receiver->queue));
	map_deinit(&receiver->sets.of_processes);
	map_deinit(&receiver->sets.of_threads);
	map_deinit(&receiver->sets.of_programs);
	label_census_deinit(&receiver->sets.census);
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

/* Gives up the oldest requests that are not under way, for as long as `must_go` says so. */
static void drop_oldest(struct receiver *receiver, enum push_outcome cause,
			bool (*must_go)(const struct receiver *, const struct push_request *))
{
	struct push_request **link = &receiver->queue;
	uint64_t samples = 0;

	while (*link && must_go(receiver, *link)) {
		if ((*link)->is_under_way)
			link = &(*link)->next;
		else
			samples += retire(receiver, take_first(link));
	}
	receiver_give_up(receiver, samples, cause);
}

static bool overflows(const struct receiver *receiver,
		      const struct push_request *request __attribute__((unused)))
{
	return receiver->counters.queued_bytes > receiver->context->config->settings.queue_bytes;
}

static bool has_expired(const struct receiver *receiver __attribute__((unused)),
			const struct push_request *request)
{
	return clock_ns(CLOCK_BOOTTIME) - request->made > MAX_AGE;
}

void receiver_add(struct receiver *receiver, const struct bd_profile *profile)
{
	struct push_counters *counters = &receiver->counters;
	struct push_job job = {
		.config = receiver->context->config, .counters = counters, .sets = &receiver->sets};
	uint64_t too_large = counters->samples[PUSH_TOO_LARGE];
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
	drop_oldest(receiver, PUSH_QUEUE_FULL, overflows);
}

/* Between half of the doubled wait and all of it, so that many hosts do not return at once. */
static uint64_t backoff(const struct receiver *receiver)
{
	uint64_t first = MIN(receiver->context->config->settings.backoff_ns, MAX_BACKOFF);
	uint64_t longest = MIN(first << MIN(receiver->failures - 1, MAX_TRIES), MAX_BACKOFF);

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

static void adapt_pace(struct receiver *receiver, const struct attempt *attempt,
		       const struct transfer_result *result)
{
	uint64_t now = now_ns();

	receiver->held_until = MAX(receiver->held_until, now + result->retry_after_ns);
	if (result->outcome < PUSH_UNAVAILABLE) {
		receiver->failures = 0;
		receiver->parallel = MIN(receiver->parallel + 1, PARALLEL_REQUESTS_MAX);
		return;
	}
	receiver->parallel = 1;
	if (receiver->failures <= attempt->failures_before) {
		receiver->failures++;
		receiver->backoff_until = now + backoff(receiver);
	}
}

static void conclude(struct receiver *receiver, struct attempt *attempt,
		     const struct transfer_result *result)
{
	struct push_request *request = TAKE(attempt->request), **link = &receiver->queue;
	struct push_counters *counters = &receiver->counters;
	bool again = result->outcome >= PUSH_UNAVAILABLE && !result->may_be_stored &&
		     ++request->tries < MAX_TRIES;

	receiver->under_way--;
	request->is_under_way = false;
	request->refusals += result->outcome == PUSH_UNAVAILABLE;
	counters->tries[result->outcome]++;
	counters->rejected_profiles += result->rejected_profiles;
	report(receiver, result, again);
	adapt_pace(receiver, attempt, result);
	if (again)
		return;
	if (result->outcome == PUSH_ACCEPTED)
		counters->sent_bytes += request->size;
	else if (result->outcome == PUSH_TOO_LARGE)
		receiver->max_bytes =
			MAX(MIN(receiver->max_bytes, request->plain_size / 2), MIN_REQUEST_BYTES);
	while (*link != request)
		link = &(*link)->next;
	counters->samples[result->outcome] += retire(receiver, take_first(link));
}

/*
 * The oldest of those that were refused least often: a receiver may have a limit on one series,
 * which must not hold up the others. Only requests of one profile travel together, so that a
 * series arrives in order of time.
 */
static struct push_request *next_request(const struct receiver *receiver)
{
	struct push_request *best = NULL;

	if (receiver->under_way >= receiver->parallel)
		return NULL;
	for (struct push_request *request = receiver->queue; request && (!best || best->refusals);
	     request = request->next) {
		if (!request->is_under_way && (!best || request->refusals < best->refusals))
			best = request;
	}
	for (size_t i = 0; best && i < ARRAY_SIZE(receiver->attempts); i++) {
		if (receiver->attempts[i].request &&
		    receiver->attempts[i].request->made != best->made)
			return NULL;
	}
	return best;
}

uint64_t receiver_next_start(const struct receiver *receiver)
{
	return next_request(receiver) ? MAX(receiver->backoff_until, receiver->held_until)
				      : UINT64_MAX;
}

uint64_t receiver_due(const struct receiver *receiver)
{
	return receiver->under_way ? 0 : receiver_next_start(receiver);
}

static void start(struct receiver *receiver, struct push_request *request)
{
	const struct push_context *context = receiver->context;
	uint64_t rate = receiver->endpoint.backend->bytes_per_second;
	struct attempt *attempt = receiver->attempts;
	struct transfer_result result;

	while (attempt->request)
		attempt++;
	attempt->request = request;
	attempt->failures_before = receiver->failures;
	request->is_under_way = true;
	receiver->under_way++;
	if (rate)
		receiver->held_until = now_ns() + request->plain_size * NS_PER_S / rate;
	if (!transfer_start(&attempt->transfer, context->multi, &context->config->settings,
			    &receiver->endpoint, request, &result))
		conclude(receiver, attempt, &result);
}

void receiver_start_due(struct receiver *receiver)
{
	struct push_request *request;

	drop_oldest(receiver, PUSH_EXPIRED, has_expired);
	while (MAX(receiver->backoff_until, receiver->held_until) <= now_ns() &&
	       (request = next_request(receiver)))
		start(receiver, request);
}

void receiver_finish(struct receiver *receiver, const CURL *handle, CURLcode code)
{
	for (size_t i = 0; i < ARRAY_SIZE(receiver->attempts); i++) {
		struct attempt *attempt = &receiver->attempts[i];
		struct transfer_result result;

		if (attempt->transfer.handle != handle)
			continue;
		transfer_judge(&attempt->transfer, code, &result);
		transfer_stop(&attempt->transfer, receiver->context->multi);
		conclude(receiver, attempt, &result);
	}
}
