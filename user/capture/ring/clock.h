/* Converts the time stamps of the kernel's records to the collector's clock. */
#pragma once

#include "event/record.h"

struct record_clock {
	int64_t offset; /* of our time namespace, which the kernel's stamps lack */
	/* Mappings have no generation numbers, so a record's version is its time. */
	bool versions_by_time;
};

int64_t time_namespace_offset(void);
void record_clock_apply(const struct record_clock *clock, struct record_list *records);
