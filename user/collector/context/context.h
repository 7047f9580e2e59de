/*
 * What the parts of the pipeline share. Only the pipeline's thread uses it. No part blocks: it
 * hands such work to a pool, and a sample that needs the result waits in one of the part's queues.
 */
#pragma once

#include "base/pool.h"
#include "capture/capture.h"
#include "collector/context/messages.h"
#include "profile/profile.h"

/* How long samples wait for one job, before they go on without its result. */
#define PATIENCE_NS (5 * NS_PER_S)
/* What a step returns when its sample must wait. */
#define MUST_WAIT (-EAGAIN)

struct waiter {
	struct waiter *next;
};

/* A zeroed one is empty. */
struct wait_queue {
	struct waiter *first, *last;
};

static inline void wait_queue_move(struct wait_queue *to, struct wait_queue *from)
{
	if (!from->first)
		return;
	if (to->first)
		to->last->next = from->first;
	else
		to->first = from->first;
	to->last = from->last;
	*from = (struct wait_queue){0};
}

struct context {
	struct capture *capture;
	const struct event_spec *events; /* as in the profile, the hidden ones last */
	struct bd_profile *profile;	 /* a window replaces it now and then */
	struct mailbox *mailbox;
	const struct logger *log;
	/* For what samples wait on, or what may vanish; and for work that can take its time. */
	struct pool *prompt, *patient;
	struct wait_queue ready; /* samples that can go on */
	uint64_t now;
};

/* Queues `waiter` and returns MUST_WAIT; or returns 0 for NULL, a sample that may not wait. */
static inline int wait_in(struct wait_queue *queue, struct waiter *waiter)
{
	struct wait_queue one = {waiter, waiter};

	if (!waiter)
		return 0;
	waiter->next = NULL;
	wait_queue_move(queue, &one);
	return MUST_WAIT;
}

static inline void wake_all(struct context *context, struct wait_queue *queue)
{
	wait_queue_move(&context->ready, queue);
}

/* The first member of each job of the pipeline's. `part` is what its `finish` gets. */
struct pipeline_job {
	struct job job;
	void *part;
	struct message_list messages; /* for the log, once it has run */
};

/* A zeroed job of `size` bytes. Without memory it reports that, and returns NULL. */
void *pipeline_job_create(struct context *context, size_t size, const struct job_type *type,
			  void *part);
/* For the end of a job's `destroy`. */
void pipeline_job_free(struct pipeline_job *ours);

/* Passes `status` on. A failure, which can only be for want of memory, ends collecting. */
int context_check(struct context *context, int status);

/* Whether someone is waiting to be shown stacks as they are taken. */
bool context_has_live_stacks(const struct context *context);
