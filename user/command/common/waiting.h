/* What the summary of `record` and `report` both say about waits. These return 0 or -ENOMEM. */
#pragma once

#include "analysis/frame_names.h"
#include "command/common/page.h"

/* Tells how much of an event is idle threads', if that is enough to drown the rest. */
int waiting_print_idle(const struct page *page, const struct bd_profile *profile, uint16_t event);

/*
 * Lists the `limit` functions that made others wait most, and under each the `waiters` functions
 * that waited most for it. Returns how many there are in all, or -ENOMEM.
 */
int waiting_print_blame(const struct page *page, const struct frame_names *frame_names,
			uint16_t event, size_t limit, size_t waiters);
