/* How the kernel's records are brought onto the collector's clock. */
#pragma once

#include "event/record.h"

struct record_clock {
	int64_t offset;	       /* of our time namespace, which the kernel's stamps lack */
	bool versions_by_time; /* nothing numbers the mappings */
};

int64_t time_namespace_offset(void);
void record_clock_apply(const struct record_clock *clock, struct record_list *records);
