/*
 * What the parts of the pipeline share. Only the pipeline's thread uses it. No part blocks: it
 * hands such work to a pool as a job, and a sample that needs the result waits in one of the part's
 * queues.
 */
#pragma once

#include "base/assert.h"
#include "base/pool.h"
#include "base/queue.h"
#include "capture/capture.h"
#include "collector/context/mailbox.h"
#include "collector/context/part.h"
#include "profile/profile.h"

/* How long samples wait for one job, before they go on without its result. */
#define JOB_TIMEOUT_NS (5 * NS_PER_S)
/* What a step returns when its sample must wait. */
#define MUST_WAIT (-EAGAIN)
#define PARTS_MAX 24

/* A member of each unfinished sample, which links it into the queue that it waits in. */
struct waiter {
	struct waiter *next;
};

struct wait_queue {
	QUEUE(struct waiter);
};

struct context {
	const struct bd_options *options; /* with the defaults filled in */
	const struct event_spec *events;  /* in the profile's order, with the hidden ones last */
	struct capture *capture;
	struct bd_profile *profile; /* the window replaces it now and then */
	struct mailbox *mailbox;
	const struct logger *log;
	struct pool *urgent_pool; /* for jobs that samples wait for, or whose subject may vanish */
	struct pool *background_pool; /* for jobs that can take their time */
	struct part parts[PARTS_MAX];

	/* Parts add to these, and the pipeline empties them. */
	uint64_t hurry_to;	  /* see context_hurry() */
	struct wait_queue ready;  /* samples that can go on */
	struct record_list found; /* records that a part has made, on their way into the merge */

	/* The pipeline sets the rest, and parts only read it. */
	pthread_t thread;      /* 0 unless the pipeline's thread is running */
	uint64_t now;	       /* when this round began */
	uint64_t watermark;    /* the merge releases the records from before this time */
	uint64_t reached;      /* the time of the newest record that the merge has released */
	uint64_t prune_before; /* for `prune`: all samples before this time are walked */
	bool sampling;
	bool has_request;   /* a call of the API is waiting for the pipeline */
	bool has_published; /* `publish` ran this round, so the span and ledgers are current */
};

/* `entry` is a name to declare. NOLINTBEGIN(bugprone-macro-parentheses) */
#define for_each_part(entry, context)                                                              \
	for (const struct part *entry = (context)->parts; entry->self; entry++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Calls one hook of every part that has it. */
#define call_parts(context, hook, ...)                                                             \
	for_each_part(part_, context)                                                              \
	(part_->hook ? part_->hook(part_->self, ##__VA_ARGS__) : (void)0)

/* Whether a hook returns `answer` for any part. */
#define any_part(context, hook, answer)                                                            \
	({                                                                                         \
		bool found_ = false;                                                               \
		for_each_part(part_, context)                                                      \
			found_ = found_ || (part_->hook && part_->hook(part_->self) == (answer));  \
		found_;                                                                            \
	})

/* Queues `waiter` and returns MUST_WAIT. A sample that may not wait passes NULL, and gets 0. */
static inline int wait_in(struct wait_queue *queue, struct waiter *waiter)
{
	if (!waiter)
		return 0;
	queue_push(queue, waiter);
	return MUST_WAIT;
}

static inline void wake_all(struct context *context, struct wait_queue *queue)
{
	queue_move(&context->ready, queue);
}

/* Has the rings drained early, so that the merge soon passes `time`. */
static inline void context_hurry(struct context *context, uint64_t time)
{
	context->hurry_to = MAX(context->hurry_to, time);
}

/* The first member of each of the pipeline's jobs. */
struct pipeline_job {
	struct job job;
	void *part;		    /* is passed to the job's `finish` */
	struct mail_queue messages; /* are logged after that */
};

/* Returns a zeroed job of `size` bytes. Without memory it reports that, and returns NULL. */
void *pipeline_job_create(struct context *context, size_t size, const struct job_type *type,
			  void *part);
/* A job's `destroy` calls this last. */
void pipeline_job_free(struct pipeline_job *job);

/* Returns `status`. A failure, which can only be a lack of memory, also ends collecting. */
int context_check(struct context *context, int status);

/* Whether the embedder wants to be shown stacks as they are taken. */
bool context_has_live_stacks(const struct context *context);
