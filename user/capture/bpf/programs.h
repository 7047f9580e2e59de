/* The loaded BPF object: its hooks, its maps and the metadata ringbuf. */
#pragma once

#include "base/error.h"
#include "capture/bpf/interpreters.h"
#include "capture/capture.h"
#include "shared/events.h"

struct bpf_link;

struct programs {
	struct backdraft_bpf *skeleton;
	bool compatible;     /* it is the object for old kernels */
	bool has_vma_hooks;  /* that object's hooks for mappings are attached */
	bool walks_built_in; /* the kernel allows the sampler no tail calls */
	bool has_walk[RUNTIME_KINDS];
	volatile struct shared_state *shared;
	const volatile struct lane *lanes;
	size_t lane_count;
	struct ring_buffer *metadata;
	struct record_list *metadata_out;
	int rings_fd;
	int metadata_fd; /* readable when there is metadata */
	struct interpreter_tables interpreters;
	int extents_fd;				   /* a link to the iterator over BPF programs */
	int process_scan_fd, sweep_fd, recount_fd; /* the iterators' links */
	uint64_t exits[1024]; /* hashes of the processes that have ended lately */
};

/* Loads the object and attaches its hooks, which do nothing until `shared->tracking` is set. */
int programs_load(struct programs *programs, const struct settings *settings,
		  const struct capture_options *options, struct bd_error *error);
/* Loads a language's walk unless that has been done. Returns whether the sampler has it. */
bool programs_load_walk(struct programs *programs, enum runtime_kind kind,
			const struct logger *log);
/* A zeroed struct, and one that failed to load, are allowed. */
void programs_unload(struct programs *programs);
void programs_detach_vma_hooks(struct programs *programs);
/* Stops the hooks for good. The maps stay. */
void programs_detach(struct programs *programs);

/* Has the perf event `fd` run the sampler. Sets `link` to a descriptor that holds it, or to -1. */
int programs_attach_sampler(const struct programs *programs, enum event_source source, size_t event,
			    int fd, int *link);
/* Has every site of a static probe run the sampler. Sets `link`, for bpf_link__destroy(). */
int programs_attach_usdt(const struct programs *programs, const struct event_spec *spec,
			 size_t event, const struct logger *log, struct bpf_link **link);
/* Turns the sampler off, and waits for the samples that are being taken. */
void programs_stop_sampling(struct programs *programs);

/* Runs the probe in the calling thread. */
int programs_probe(struct programs *programs, enum probe_command command);

int programs_want_pid(struct programs *programs, uint32_t pid, uint64_t flags);
void programs_want_no_pids(struct programs *programs);
int programs_set_cgroup_target(struct programs *programs, struct cgroup_key key, bool target);

int programs_read_metadata(struct programs *programs, struct record_list *out);

/* How often the kernel has skipped a hook, because it was running already on that CPU. */
uint64_t programs_skipped(const struct programs *programs);
/* The same for the hits of tracepoints and probes, in any process. Linux counts these from 6.7. */
uint64_t programs_skipped_hits(const struct programs *programs);
