/* The pushing thread, and what passes between it and its owner. */
#include "command/agent/push/push.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "base/thread.h"
#include "command/agent/push/receiver.h"
#include "command/common/libcurl.h"

#define INBOX_PROFILES 4
#define LONGEST_POLL (60 * NS_PER_S)
#define JOIN_SECONDS 2

/* What the owner has asked for since the thread last looked. */
struct push_inbox {
	struct push_config *config;
	struct bd_profile *profiles[INBOX_PROFILES];
	size_t profile_count;
	uint64_t overflow; /* samples that found `profiles` full */
	bool skip_backoff;
};

struct push {
	pthread_t thread;

	/* The thread's own. */
	struct push_context context;
	struct receiver *receivers[PUSH_MAX_RECEIVERS];
	size_t receiver_count;

	/* The lock guards the rest, and is held only to copy. */
	pthread_mutex_t lock;
	pthread_cond_t published;
	struct push_inbox inbox;
	bool stopping;
	uint64_t posted, done; /* equal once the members below reflect the whole inbox */
	uint64_t unqueued;     /* samples that were handed over and are not yet in `counters` */
	struct push_counters counters[PUSH_MAX_RECEIVERS];
	size_t counter_count;
	uint64_t due; /* the earliest receiver_due() */
};

static void log_abandoned(const struct push *push, const char *url, uint64_t samples)
{
	if (samples)
		log_warning(&push->context.log,
			    "push to %s: gave up %" PRIu64 " samples that were still queued", url,
			    samples);
}

static struct receiver *take_receiver(struct push *push, const struct push_endpoint *endpoint)
{
	const struct push_settings *settings = &push->context.config->settings;

	if (!endpoint->is_loopback && text_starts_with(endpoint->url, "http:") &&
	    (settings->token_file || settings->basic_auth_file || settings->headers_file))
		log_warning(&push->context.log,
			    "push to %s: credentials travel unencrypted: use https", endpoint->url);
	for (size_t i = 0; i < push->receiver_count; i++) {
		if (push->receivers[i] &&
		    strcmp(push->receivers[i]->endpoint.url, endpoint->url) == 0)
			return TAKE(push->receivers[i]);
	}
	return receiver_create(&push->context, endpoint);
}

static void switch_config(struct push *push, struct push_config *config)
{
	struct receiver *kept[PUSH_MAX_RECEIVERS] = {0};
	size_t count = 0;

	push_config_destroy(push->context.config);
	push->context.config = config;
	for (size_t i = 0; i < config->endpoint_count; i++) {
		kept[count] = take_receiver(push, &config->endpoints[i]);
		if (kept[count])
			kept[count++]->backoff_until = 0; /* the new settings may be the cure */
		else
			log_warning(&push->context.log, "cannot push to %s: out of memory",
				    config->endpoints[i].url);
	}
	for (size_t i = 0; i < push->receiver_count; i++) {
		struct receiver *gone = push->receivers[i];

		if (gone)
			log_abandoned(push, gone->endpoint.url, gone->counters.queued_samples);
		receiver_destroy(gone);
	}
	memcpy(push->receivers, kept, sizeof(kept));
	push->receiver_count = count;
}

/* Returns the number of samples that came with them. */
static uint64_t apply_inbox(struct push *push, struct push_inbox *inbox)
{
	uint64_t samples = inbox->overflow;

	if (inbox->config)
		switch_config(push, inbox->config);
	for (size_t i = 0; i < push->receiver_count; i++) {
		struct receiver *receiver = push->receivers[i];

		receiver_give_up(receiver, inbox->overflow, PUSH_QUEUE_FULL);
		for (size_t j = 0; j < inbox->profile_count; j++)
			receiver_add(receiver, inbox->profiles[j]);
		if (inbox->skip_backoff)
			receiver->backoff_until = 0;
	}
	for (size_t j = 0; j < inbox->profile_count; j++) {
		samples += inbox->profiles[j]->samples.count;
		bd_profile_destroy(inbox->profiles[j]);
	}
	return samples;
}

static void advance_transfers(struct push *push)
{
	const CURLMsg *message;
	int count;

	libcurl.multi_perform(push->context.multi, &count);
	while ((message = libcurl.multi_info_read(push->context.multi, &count))) {
		CURLMsg done = *message;

		for (size_t i = 0; i < push->receiver_count; i++)
			receiver_finish(push->receivers[i], done.easy_handle, done.data.result);
	}
	for (size_t i = 0; i < push->receiver_count; i++)
		receiver_start_due(push->receivers[i]);
}

static void publish(struct push *push, uint64_t done, uint64_t samples)
{
	AUTO_LOCK(&push->lock);
	push->done = done;
	push->unqueued -= samples;
	push->due = UINT64_MAX;
	push->counter_count = push->receiver_count;
	for (size_t i = 0; i < push->receiver_count; i++) {
		push->counters[i] = push->receivers[i]->counters;
		push->due = MIN(push->due, receiver_due(push->receivers[i]));
	}
	pthread_cond_broadcast(&push->published);
}

/* libcurl shortens the wait for the transfers that are under way. */
static void wait_for_work(struct push *push)
{
	uint64_t now = now_ns(), wait = LONGEST_POLL;

	for (size_t i = 0; i < push->receiver_count; i++) {
		uint64_t due = receiver_next_start(push->receivers[i]);

		wait = MIN(wait, due - MIN(due, now));
	}
	libcurl.multi_poll(push->context.multi, NULL, 0, (int)(wait / NS_PER_MS) + 1, NULL);
}

static void *run(void *argument)
{
	struct push *push = argument;

	for (;;) {
		struct push_inbox inbox = {0};
		uint64_t posted, samples;
		bool stopping;

		pthread_mutex_lock(&push->lock);
		stopping = push->stopping;
		posted = push->posted;
		if (!stopping) {
			inbox = push->inbox;
			push->inbox = (struct push_inbox){0};
		}
		pthread_mutex_unlock(&push->lock);
		if (stopping)
			break;
		samples = apply_inbox(push, &inbox);
		advance_transfers(push);
		publish(push, posted, samples);
		wait_for_work(push);
	}
	/* Here, since stopping a transfer waits for its look-up of a name. */
	for (size_t i = 0; i < push->receiver_count; i++)
		receiver_destroy(push->receivers[i]);
	return NULL;
}

static bool is_started(const struct push *push)
{
	return push->context.multi;
}

/* Not before the first URL, so that an agent which never pushes needs no libcurl. */
static int start(struct push *push, struct bd_error *error)
{
	int failed;

	push->context.multi = libcurl.multi_init();
	if (!push->context.multi)
		return fail(error, -ENOMEM, "cannot set up libcurl");
	failed = thread_start(&push->thread, "bd-push", run, push);
	if (!failed)
		return 0;
	libcurl.multi_cleanup(TAKE(push->context.multi));
	return fail(error, failed, "cannot start the thread that pushes: %s", errno_text(failed));
}

/* Call with the lock held, after changing `inbox` or `stopping`. */
static void wake(struct push *push)
{
	if (!is_started(push))
		return;
	push->posted++;
	libcurl.multi_wakeup(push->context.multi);
}

struct push *push_create(bd_log_fn *log)
{
	struct push *push = calloc(1, sizeof(*push));

	if (!push)
		return NULL;
	pthread_mutex_init(&push->lock, NULL);
	condition_init(&push->published);
	push->context.log.write = log;
	push->due = UINT64_MAX;
	return push;
}

/* Samples that the thread has yet to look at are counted as it will count them. */
static size_t read_counters(struct push *push, struct push_counters *counters)
{
	AUTO_LOCK(&push->lock);
	for (size_t i = 0; i < push->counter_count; i++) {
		counters[i] = push->counters[i];
		counters[i].queued_samples += push->unqueued - push->inbox.overflow;
		counters[i].samples[PUSH_QUEUE_FULL] += push->inbox.overflow;
	}
	return push->counter_count;
}

void push_destroy(struct push *push)
{
	struct push_counters counters[PUSH_MAX_RECEIVERS];
	struct timespec until;
	bool joined;

	if (!push)
		return;
	pthread_mutex_lock(&push->lock);
	push->stopping = true;
	wake(push);
	pthread_mutex_unlock(&push->lock);
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += JOIN_SECONDS;
	joined = !is_started(push) || pthread_timedjoin_np(push->thread, NULL, &until) == 0;
	for (size_t i = 0, count = read_counters(push, counters); i < count; i++)
		log_abandoned(push, counters[i].url, counters[i].queued_samples);
	/* A thread that is stuck on a name server or a file is left to the process's exit. */
	if (!joined)
		return;
	for (size_t i = 0; i < push->inbox.profile_count; i++)
		bd_profile_destroy(push->inbox.profiles[i]);
	push_config_destroy(push->inbox.config);
	push_config_destroy(push->context.config);
	if (is_started(push))
		libcurl.multi_cleanup(push->context.multi);
	pthread_cond_destroy(&push->published);
	pthread_mutex_destroy(&push->lock);
	free(push);
}

int push_configure(struct push *push, const struct push_settings *settings, struct bd_error *error)
{
	struct push_config *config, *unused;
	int failed = push_config_create(settings, &config, error);

	if (!failed && config->endpoint_count && !is_started(push))
		failed = start(push, error);
	if (failed || !is_started(push)) {
		push_config_destroy(config);
		return failed;
	}
	pthread_mutex_lock(&push->lock);
	unused = push->inbox.config;
	push->inbox.config = config;
	wake(push);
	pthread_mutex_unlock(&push->lock);
	push_config_destroy(unused);
	return 0;
}

void push_submit(struct push *push, struct bd_profile *profile)
{
	struct push_inbox *inbox = &push->inbox;

	if (!is_started(push)) {
		bd_profile_destroy(profile);
		return;
	}
	pthread_mutex_lock(&push->lock);
	push->unqueued += profile->samples.count;
	if (inbox->profile_count < INBOX_PROFILES)
		inbox->profiles[inbox->profile_count++] = TAKE(profile);
	else
		inbox->overflow += profile->samples.count;
	wake(push);
	pthread_mutex_unlock(&push->lock);
	bd_profile_destroy(profile);
}

bool push_flush(struct push *push, uint64_t deadline)
{
	AUTO_LOCK(&push->lock);
	push->inbox.skip_backoff = true;
	wake(push);
	while ((push->done != push->posted || push->due < deadline) &&
	       !condition_wait_until(&push->published, &push->lock, deadline))
		;
	return push->done == push->posted && push->due == UINT64_MAX;
}

void push_write_metrics(struct push *push, bool hide_urls, struct writer *out)
{
	struct push_counters counters[PUSH_MAX_RECEIVERS];
	size_t count = read_counters(push, counters);

	for (size_t i = 0; hide_urls && i < count; i++)
		snprintf(counters[i].url, sizeof(counters[i].url), "%zu", i + 1);
	push_counters_write(counters, count, out);
}
