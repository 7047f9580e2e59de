/*
 * Gets samples and metadata from the kernel as records, through the BPF or the perf backend. One
 * thread waits and drains. Other threads may meanwhile call the functions marked "any thread".
 */
#pragma once

#include "base/error.h"
#include "capture/events/spec.h"
#include "capture/kernel_code.h"
#include "capture/process_scan.h"
#include "container/hierarchy.h"

struct process_target {
	uint32_t pid;
	bool with_children, from_exec;
};

struct capture_targets {
	bool machine;
	bool by_name;  /* cgroups may become targets once their names are known */
	bool changing; /* any kind may be added later */
	VEC(struct process_target) processes;
	VEC(struct cgroup_identity) cgroups;
};

/* The sizes of rings are powers of two, and at least a page. */
struct capture_options {
	struct bd_options given;	 /* as the user gave them, without defaults */
	const char *bpf_failure;	 /* for capture_create() to set, when it falls back */
	const struct event_spec *events; /* must outlive the capture */
	size_t event_count;
	size_t ring_bytes, metadata_bytes, stack_limit;
	uint32_t label_hierarchy;
	bool perf_mappings;  /* take mappings from perf, even if the BPF hook works */
	bool compatible_bpf; /* take the BPF object for old kernels, even on a new one */
	bool no_resume_hook; /* choose waits at their beginning, as the oldest kernels must */
	const struct capture_targets *targets;
	const struct logger *log;
};

struct capture;

/* On return the targets' metadata is flowing. */
int capture_create(const struct capture_options *options, struct capture **capture,
		   struct bd_error *error);
void capture_destroy(struct capture *capture);

/* Any thread. Call it after the first process scan, which turns the wanted pids into targets. */
int capture_start_sampling(struct capture *capture, struct bd_error *error);
/* Any thread. No sample is taken after it returns. */
void capture_stop_sampling(struct capture *capture);
/* Releases the hooks and the rings; the counts remain. Call it after the last drain. */
void capture_detach(struct capture *capture);

/* Waits for records, for `wake_fd` to be readable, or until `deadline`. True if samples are due. */
bool capture_wait(struct capture *capture, int wake_fd, uint64_t deadline);
int capture_drain_metadata(struct capture *capture, struct record_list *out);
/* Before each capture_drain_all(): samples the CPUs that have come online, and tells `log`. */
int capture_follow_cpus(struct capture *capture, const struct logger *log, struct record_list *out);
/* Drains samples and metadata. Nearly every record from before the call is then in `out`. */
int capture_drain_all(struct capture *capture, struct record_list *out);

/* Any thread may call the functions below. */

/*
 * Initializes `scan`, even on failure. The caller lists in `scan->trusted` the address spaces whose
 * mappings it knows already, and then calls process_scan_run().
 */
int capture_prepare_process_scan(const struct capture *capture, struct process_scan *scan);
int capture_set_cgroup_target(struct capture *capture, struct cgroup_identity cgroup, bool target);
/*
 * Only for targets that are `changing`. Whether the machine is a target changes at once. The
 * processes are applied by each process scan, until a call with NULL. Processes that were followed
 * only because of `leaving_pid` are dropped.
 */
int capture_retarget(struct capture *capture, const struct capture_targets *targets,
		     uint32_t leaving_pid);
/* Sets a counter's period, or its frequency if it was opened with one. */
int capture_set_rate(struct capture *capture, size_t event, uint64_t rate);

struct interpreter_tables;
struct memory_hooks;
struct wait_hooks;

struct capture_facts {
	size_t cpu_count, lane_count; /* one more than the highest number of each */
	uint64_t ring_bytes;
	bool versions_by_time;
	bool user_only;	     /* no sample has kernel frames */
	bool per_thread;     /* each thread counts towards its next sample by itself */
	bool misses_threads; /* some of the targets may not be sampled */
	/* No record tells when such kernel code is replaced, so it cannot be named. */
	bool misses_generated_code, misses_modules;
	bool overwritten_is_estimate;
	bool hits_reach_every_cpu; /* tracepoints and probes also fire on a newly online CPU */
	const char *backend, *mapping_source;
	const struct interpreter_tables *interpreters; /* NULL if the sampler cannot read any */
	const struct wait_hooks *waits;		       /* NULL unless an event has waits */
	const struct memory_hooks *memory; /* NULL unless an event is `alloc` or `heap` */
	/* These are read at set-up, since that takes a privilege that nothing later needs. */
	struct program_extents other_programs;
	struct free_list *free_list; /* takes back used samples; may be NULL */
};

const struct capture_facts *capture_facts(const struct capture *capture);
/* Sets `taken` and `dropped`. */
void capture_count(const struct capture *capture, size_t event, struct bd_ledger *ledger);
uint64_t capture_written(const struct capture *capture, size_t event, size_t lane);
/* The samples of a clock that the kernel is known to have skipped. They are not in `taken`. */
uint64_t capture_skipped(const struct capture *capture, size_t event);
/* A descriptor for program_extents_read(), which the caller closes; or -1. */
int capture_extents_link(const struct capture *capture);
/* Logs the hits that the kernel did not pass to the sampler. They need not be a target's. */
void capture_warn_of_skips(const struct capture *capture, const struct logger *log);
