/*
 * Opens the perf events of a hardware trace, and maps each CPU's data ring and AUX area. Beside
 * each trace event is a sideband event, which reports context switches, names and cgroups.
 */
#pragma once

#include "aux/area.h"
#include "base/map.h"
#include "capture/aux/capture.h"
#include "capture/perf/discover.h"
#include "capture/ring/perf_ring.h"

struct aux_writer {
	int fd;
	uint32_t waits_for; /* the pid whose exec will enable it, or 0 */
};

struct aux_cpu {
	int number;
	struct perf_ring ring; /* forward, and never paused; the first writer owns it */
	struct aux_area area;
	VEC(struct aux_writer) writers;

	/* What its sideband records have told so far. */
	struct run_intervals intervals;
	uint64_t last_sideband;
	uint64_t span_start;	/* the span that is being written began no earlier */
	uint64_t stopped_since; /* the kernel has stopped the trace; or 0 */
	bool may_be_stopped;
	unsigned int flags; /* in overwrite mode, for the next snapshot */
};

/* A zeroed one is closed. */
struct aux_events {
	struct aux_options options;
	VEC(struct aux_cpu) cpus; /* by number */
	struct perf_event_attr sideband_attr;
	fd_list others;	    /* descriptors that only need to stay open */
	thread_list first;  /* the threads that existed before the sideband events */
	struct map no_swap; /* the tids whose children's events are never swapped */
	/* From this time on, the kernel has ended a span at every switch. It may be UINT64_MAX. */
	uint64_t ends_at_switch_from;
	bool may_swap; /* the kernel may swap two threads' events at a context switch */
};

/* Starts the sideband events, but not the trace. Call aux_events_close() even after a failure. */
int aux_events_open(struct aux_events *events, const struct aux_options *options,
		    struct bd_error *error);
void aux_events_close(struct aux_events *events);

/* Disabling has the driver end its span before it returns. Returns the first failure. */
int aux_cpu_enable(const struct aux_cpu *cpu, bool enabled);
/* Keeps the kernel from swapping a new thread's events, so that spans end at its switches. */
void aux_events_prevent_swap(struct aux_events *events, uint32_t tid, uint32_t parent);
/* Notes that records of new threads may have been lost. */
void aux_events_miss_threads(struct aux_events *events);
