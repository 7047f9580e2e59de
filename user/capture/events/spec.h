/* Parses an event as `-e` names it into the perf attribute and all else that a backend needs. */
#pragma once

#include <linux/perf_event.h>

#include "capture/events/format.h"
#include "event/aux_description.h"

/* The kernel would stretch a clock's shorter period, and not say so. */
#define CLOCK_PERIOD_MIN 10000

enum event_source {
	SOURCE_COUNTER,	   /* a software or hardware event, opened on every CPU */
	SOURCE_TRACEPOINT, /* these three are opened once, and fire on every CPU */
	SOURCE_KPROBE,
	SOURCE_UPROBE,
	SOURCE_USDT,  /* libbpf opens a uprobe for each of its sites */
	SOURCE_ALLOC, /* these two have the probes of collector/memory/probing.h */
	SOURCE_HEAP,
	SOURCE_OFF_CPU,
	SOURCE_WALL,	/* off-CPU time, and the clock in `attr` */
	SOURCE_AUX,	/* hardware trace, which capture/aux/capture.h takes and no backend does */
	SOURCE_DECODED, /* a further event that is decoded from that trace */
};

struct event_spec {
	char *name;
	enum event_source source;
	/*
	 * Its type, configuration and modifiers; for a counter also its rate. A probe's name or
	 * path lives as long as the spec.
	 */
	struct perf_event_attr attr;
	/* For the sources that are opened once: every `period`th hit, or `frequency` a second. */
	uint64_t period;
	uint32_t frequency;
	bool period_is_time; /* a counter's `attr.sample_period` is in nanoseconds */
	size_t fields_size;  /* the bytes of a tracepoint's record that hold its fields */
	bool hits_are_timed; /* perf counts each hit of this tracepoint as so many nanoseconds */
	bool live, no_stack, hidden;
	bool is_system_call; /* one of the tracepoints in `syscalls` */
	bool on_core;	     /* counted by the CPU's own PMU */
	char *probed;	     /* a uprobe's path, or a kprobe's symbol */
	char *provider;	     /* of a static probe; the probe's name follows its terminator */
	int probed_mount;    /* a private clone of the mount that a uprobe's file is on, or 0 */
	struct event_format format;
	enum aux_format aux_format;
};

/*
 * `default_frequency` is for an event that gives no rate and needs one. On failure too, the caller
 * deinitializes `spec`.
 */
int event_spec_parse(const struct bd_event *event, uint32_t default_frequency,
		     struct event_spec *spec, struct bd_error *error);
void event_spec_deinit(struct event_spec *spec);

static inline bool event_has_waits(const struct event_spec *spec)
{
	return spec->source == SOURCE_OFF_CPU || spec->source == SOURCE_WALL;
}

static inline const char *usdt_name(const struct event_spec *spec)
{
	return strchr(spec->provider, 0) + 1;
}

static inline bool event_is_memory(const struct event_spec *spec)
{
	return spec->source == SOURCE_ALLOC || spec->source == SOURCE_HEAP;
}

static inline bool event_has_counter(const struct event_spec *spec)
{
	return spec->source == SOURCE_COUNTER || spec->source == SOURCE_WALL;
}

/* The kernel counts these one by one, so it costs little to let the sampler see each. */
static inline bool event_is_software_count(const struct event_spec *spec)
{
	return spec->source == SOURCE_COUNTER && spec->attr.type == PERF_TYPE_SOFTWARE &&
	       !spec->period_is_time && !spec->attr.freq;
}

static inline bool event_is_traced(const struct event_spec *spec)
{
	return spec->source == SOURCE_AUX || spec->source == SOURCE_DECODED;
}

/* Whether an event of this name has a path, whose slashes begin no terms. */
bool event_name_has_path(const char *name);

/* Says why perf_event_open() refused the event with `code`, and what to do. Returns `code`. */
int event_spec_refused(const struct event_spec *spec, int code, struct bd_error *error);
/* The same for a failure on one CPU. `spec` is NULL for an event of the collector's own. */
int event_open_failed(const struct event_spec *spec, int code, int cpu, struct bd_error *error);

/* Opens and closes a counter, to learn whether the kernel takes it. */
int event_try(struct perf_event_attr attr);
