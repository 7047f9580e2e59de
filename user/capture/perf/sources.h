/* The perf events that are opened on the targets, and the rings that they write to. */
#pragma once

#include "base/map.h"
#include "capture/jitter.h"
#include "capture/perf/channel.h"
#include "capture/perf/discover.h"
#include "shared/events.h"

/* A zeroed one is closed. */
struct sources {
	const struct event_spec *events;
	size_t event_count, cpu_count;
	struct jittered_rate rates[EVENT_MAX]; /* by event */
	struct channel *channels; /* for each CPU, those of the events and then the metadata's */
	struct map origins;	  /* from an event's id to its origin; see threads.h */
	struct map attached;	  /* the tids that are origins */
	size_t sample_bytes, metadata_bytes, stack_bytes;
	uint64_t ring_bytes; /* all together */
	bool shrunk;	     /* for want of locked memory */
	bool user_only;	     /* the kernel may not be sampled */
	bool with_cgroups, counts_losses, exclude_idle;
	/* Ask for KSYMBOL records; only an event on a whole CPU gets all of them. */
	bool with_symbols;
	size_t forbidden; /* threads of descendants that may not be profiled */
	VEC(int) waiting; /* the samplers that no exec will enable */
	fd_list cgroups;  /* what the events on whole CPUs are limited to; -1 for nothing */
	bool per_thread;  /* only probes are on whole CPUs */
};

static inline struct channel *sources_channel(const struct sources *sources, size_t cpu,
					      size_t event)
{
	return &sources->channels[cpu * (sources->event_count + 1) + event];
}

static inline struct channel *sources_metadata(const struct sources *sources, size_t cpu)
{
	return sources_channel(sources, cpu, sources->event_count);
}

/* Finds what the kernel permits, and maps the rings. */
int sources_open_rings(struct sources *sources, const struct capture_options *options,
		       struct bd_error *error);
/* Metadata flows on return. The samplers start disabled. */
int sources_attach(struct sources *sources, const struct capture_targets *targets,
		   const struct cgroup_directories *cgroups, struct bd_error *error);
/* Whether any events are opened on whole CPUs. Those on threads outlast a CPU's absence. */
bool sources_need_whole_cpus(const struct sources *sources, const struct capture_targets *targets);
/* These two close and open, enabled, the events on one whole CPU. Its rings stay. */
void sources_leave_cpu(struct sources *sources, size_t cpu);
int sources_join_cpu(struct sources *sources, size_t cpu, struct bd_error *error);
/* Gives up all events and rings. The channels' counts remain. */
void sources_close(struct sources *sources);
void sources_deinit(struct sources *sources);
