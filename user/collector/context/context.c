#include "collector/context/context.h"

void *pipeline_job_create(struct context *context, size_t size, const struct job_type *type,
			  void *part)
{
	struct pipeline_job *ours = calloc(1, size);

	if (!ours) {
		context_check(context, -ENOMEM);
		return NULL;
	}
	ours->job.type = type;
	ours->part = part;
	return ours;
}

void pipeline_job_free(struct pipeline_job *ours)
{
	message_list_flush(&ours->messages, NULL);
	free(ours);
}

int context_check(struct context *context, int status)
{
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
