/*
 * Everything that the kernel gives, as records. One thread waits and drains; the functions that
 * say so may be called by others meanwhile.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "capture/census.h"
#include "container/hierarchy.h"

struct process_target {
	uint32_t pid;
	bool with_children, from_exec;
};

struct capture_targets {
	bool machine;
	bool by_name; /* cgroups may become targets once their names are known */
	VEC(struct process_target) processes;
	VEC(struct cgroup_identity) cgroups;
};

/* The sizes of rings are powers of two, and at least a page. */
struct capture_options {
	const struct perf_event_attr *events;
	size_t event_count;
	size_t ring_bytes, metadata_bytes, stack_limit;
	uint32_t label_hierarchy;
	bool perf_mappings; /* take mappings from perf, even if the BPF hook works */
	const struct capture_targets *targets;
	const struct logger *log;
};

struct capture;

/* On return the targets' metadata is flowing. */
int capture_create(const struct capture_options *options, struct capture **capture,
		   struct bd_error *error);
void capture_destroy(struct capture *capture);

/* Any thread. After a first census, which has made the wanted pids targets. */
int capture_start_sampling(struct capture *capture, struct bd_error *error);
/* Any thread. No sample is taken after it returns. */
void capture_stop_sampling(struct capture *capture);
/* Once nothing drains any more: gives up the hooks and the rings. The counts remain. */
void capture_detach(struct capture *capture);

/* Waits for news, for `wake_fd` to be readable, or until `deadline`. True if a ring is filling. */
bool capture_wait(struct capture *capture, int wake_fd, uint64_t deadline);
int capture_drain_metadata(struct capture *capture, struct record_list *out);
/* The samples and all else. Nearly every record from before the call is then in `out`. */
int capture_drain_all(struct capture *capture, struct record_list *out);

/* Any thread, from here on. */

/* Readies a zeroed census. */
int capture_prepare_census(const struct capture *capture, struct census *census);
int capture_set_cgroup_target(struct capture *capture, struct cgroup_identity cgroup, bool target);

struct capture_facts {
	size_t cpu_count, lane_count; /* one more than the highest number of each */
	uint64_t ring_bytes;
	bool versions_by_time;
	const char *backend, *mapping_source;
};

const struct capture_facts *capture_facts(const struct capture *capture);
/* Sets `taken` and `dropped`. */
void capture_count(const struct capture *capture, size_t event, struct bd_ledger *ledger);
uint64_t capture_written(const struct capture *capture, size_t event, size_t lane);
