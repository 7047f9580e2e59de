/*
 * Follows CPUs as they go offline and come back. The kernel detaches the events of a CPU that goes,
 * tells no one, and does not restore them.
 */
#pragma once

#include "base/error.h"
#include "event/record.h"

struct capture;
struct perf_event_attr;

/* A zeroed one follows nothing. */
struct hotplug {
	struct followed_cpu *cpus;
	size_t cpu_count, event_count;
	/* Indicators that are cheap to read. The CPUs are examined only when one has changed. */
	int list_fd, uevents_fd;
	uint64_t list, uevents, slept_ns;
	uint64_t checked, unsettled_until, retry_at;
};

/* One more than the highest number that a CPU can have, or a negative errno. */
int count_possible_cpus(struct bd_error *error);

/* Call this before the backend opens anything on a whole CPU, so that no change is missed. */
int hotplug_init(struct hotplug *hotplug, size_t cpu_count, size_t event_count);
void hotplug_deinit(struct hotplug *hotplug);

/* Has the backend leave the CPUs that have gone, and join those that have come. */
int hotplug_follow(struct capture *capture, const struct logger *log, struct record_list *out);

/* For backends: appends a loss of mappings, of unknown number, from `since` to now. */
int hotplug_report_gap(uint64_t since, struct record_list *out);
/* The kernel may have lowered its limit since the start, and would refuse the old frequency. */
void hotplug_limit_rate(struct perf_event_attr *attr);
