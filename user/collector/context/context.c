#include "collector/context/context.h"

void *errand_create(struct workshop *shop, size_t size, const struct job_type *type, void *part)
{
	struct errand *errand = calloc(1, size);

	if (!errand) {
		workshop_check(shop, -ENOMEM);
		return NULL;
	}
	errand->job.type = type;
	errand->part = part;
	return errand;
}

void errand_free(struct errand *errand)
{
	message_list_flush(&errand->messages, NULL);
	free(errand);
}

int workshop_check(struct workshop *shop, int status)
{
	if (status < 0 && status != MUST_WAIT)
		mailbox_fail(shop->mailbox, status, "keep the profile");
	return status;
}

bool workshop_has_live_stacks(const struct workshop *shop)
{
	for (size_t i = 0; i < shop->profile->events.count; i++)
		if (shop->events[i].live && !shop->events[i].no_stack)
			return true;
	return false;
}
