/* The interface that the BPF and perf backends implement. capture.h describes each operation. */
#pragma once

#include <pthread.h>

#include "capture/capture.h"
#include "capture/hotplug.h"

/* The first member of a backend's own struct. */
struct capture {
	const struct capture_backend *backend;
	struct capture_facts facts;
	int epoll, wake_fd;
	int extents_link; /* for program_extents_read(), or -1 */
	bool unavailable; /* the set-up failed for a reason that another backend may not have */
	struct hotplug hotplug;
	pthread_mutex_t switching; /* held to start or stop sampling, and to change the CPUs */
	bool sampling;
};

struct capture_backend {
	size_t size; /* of its struct, which starts zeroed */
	int (*set_up)(struct capture *capture, const struct capture_options *options,
		      struct bd_error *error);
	void (*tear_down)(struct capture *capture); /* also after a set-up that failed */
	int (*start_sampling)(struct capture *capture, struct bd_error *error);
	void (*stop_sampling)(struct capture *capture);
	void (*detach)(struct capture *capture);
	int (*drain_metadata)(struct capture *capture, struct record_list *out);
	int (*drain_all)(struct capture *capture, struct record_list *out);
	int (*prepare_process_scan)(const struct capture *capture, struct process_scan *scan);
	void (*count)(const struct capture *capture, size_t event, struct bd_ledger *ledger);
	uint64_t (*written)(const struct capture *capture, size_t event, size_t lane);

	/*
	 * CPU hotplug. These are called while sampling, if the set-up has called hotplug_init().
	 * Leaving a CPU that was not joined does nothing. `missed_cpu` reports that some CPU may
	 * have run unobserved from `since` on.
	 */
	int (*leave_cpu)(struct capture *capture, size_t cpu, struct record_list *out);
	int (*join_cpu)(struct capture *capture, size_t cpu, struct bd_error *error);
	int (*missed_cpu)(struct capture *capture, uint64_t since, struct record_list *out);

	/* NULL in a backend whose set-up refuses targets by name, and off-CPU events. */
	int (*set_cgroup_target)(struct capture *capture, struct cgroup_identity cgroup,
				 bool target);
	int (*retarget)(struct capture *capture, const struct capture_targets *targets,
			uint32_t leaving_pid);
	int (*set_rate)(struct capture *capture, size_t event, uint64_t rate);
	uint64_t (*skipped_hits)(const struct capture *capture);
	uint64_t (*skipped_samples)(const struct capture *capture, size_t event);
};

extern const struct capture_backend bpf_backend, perf_backend;

/* Refuses `what`, which only BPF can do, and offers something `instead`. */
int fail_for_want_of_bpf(const struct capture_options *options, const char *what,
			 const char *instead, struct bd_error *error);

enum wake_source {
	WAKE_OTHER,
	WAKE_SAMPLES,
};

/* Has capture_wait() return when `fd` becomes readable. */
int capture_watch(struct capture *capture, int fd, enum wake_source source);
