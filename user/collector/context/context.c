#include "collector/context/context.h"

/* A job that reached into the context from its own thread would race with the pipeline. */
static bool is_own_thread(const struct context *context)
{
	return !context->thread || pthread_equal(context->thread, pthread_self());
}

void *pipeline_job_create(struct context *context, size_t size, const struct job_type *type,
			  void *part)
{
	struct pipeline_job *job = calloc(1, size);

	ASSERT(is_own_thread(context));
	if (!job) {
		context_check(context, -ENOMEM);
		return NULL;
	}
	job->job.type = type;
	job->part = part;
	return job;
}

void pipeline_job_free(struct pipeline_job *job)
{
	message_list_flush(&job->messages, NULL);
	free(job);
}

int context_check(struct context *context, int status)
{
	ASSERT(is_own_thread(context));
	if (status < 0 && status != MUST_WAIT)
		mailbox_fail(context->mailbox, status, "keep the profile");
	return status;
}

bool context_has_live_stacks(const struct context *context)
{
	for (size_t i = 0; i < context->profile->events.count; i++)
		if (context->events[i].live && !context->events[i].no_stack)
			return true;
	return false;
}
