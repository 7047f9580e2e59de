/*
 * The parser and the list of names for each kind of event, for spec.c and for `backdraft list`. A
 * parser fills in the spec's source, and the type and configuration of its perf attribute.
 */
#pragma once

#include "base/spelling.h"
#include "capture/events/spec.h"

enum event_kind {
	EVENT_OURS,
	EVENT_SOFTWARE,
	EVENT_HARDWARE,
	EVENT_CACHE,
	EVENT_PMU,
	EVENT_TRACEPOINT,
};

/* Valid during the visit. */
struct event_entry {
	enum event_kind kind;
	const char *name;
	const char *alias, *about; /* may be empty */
};

typedef void event_visit_fn(const struct event_entry *entry, void *context);

/* Offers an entry's names to the `struct spelling` in `context`. */
event_visit_fn event_offer;
/* Fails with -ENOENT, saying `problem` and then the nearest name, or else `advice`. */
int event_not_found(const struct spelling *spelling, const char *advice, struct bd_error *error,
		    const char *problem, ...) __attribute__((format(printf, 4, 5)));
/* A whole number in decimal, or in hex after 0x. */
bool event_number(const char *text, uint64_t *number);

#define SEE_THE_LIST "`backdraft list events` shows what this machine has"

/* ---- The names that are the same on every machine, whether or not it has the event ---- */

bool generic_event_parse(const char *name, struct event_spec *spec);
void generic_events_visit(event_visit_fn *visit, void *context);

/* ---- PMUs, as sysfs describes them ---- */

#define PMU_NAME_MAX 256

/* -ENOENT, with no message, if there is no such PMU. */
int pmu_type(const char *pmu, uint32_t *type);
int pmu_open(const char *pmu, struct event_spec *spec, struct bd_error *error);
/* `term` is a field of the PMU's format or one of its events; `value` may be NULL. */
int pmu_apply_term(const char *pmu, const char *term, const char *value, struct event_spec *spec,
		   struct bd_error *error);
/* Finds the first PMU that has an event of this name. */
bool pmu_with_event(const char *name, char pmu[PMU_NAME_MAX]);
void pmu_events_visit(event_visit_fn *visit, void *context);

/* ---- Hardware trace ---- */

/* After pmu_open() and before the terms: makes the event a trace, if the PMU has an AUX area. */
void aux_event_recognize(const char *pmu, struct event_spec *spec);
/* 0 is the default. A trace has no frequency. */
void aux_event_set_period(struct event_spec *spec, uint64_t period);

/* ---- Tracepoints ---- */

/* -ENOENT, with no message, if there is no such tracepoint. */
int tracepoint_parse(const char *system, const char *name, struct event_spec *spec,
		     struct bd_error *error);
int tracepoints_visit(event_visit_fn *visit, void *context, struct bd_error *error);

/* ---- Probes: `place` is what follows the prefix, and is cut up ---- */

int uprobe_parse(char *place, struct event_spec *spec, struct bd_error *error);
int usdt_parse(char *place, struct event_spec *spec, struct bd_error *error);
int kprobe_parse(char *place, struct event_spec *spec, struct bd_error *error);
/* Fails unless the file has the static probe. The message offers the nearest that it has. */
int usdt_check(const struct event_spec *spec, struct bd_error *error);
/* Explains why the kernel refused a kprobe. */
int kprobe_refused(const struct event_spec *spec, int code, struct bd_error *error);
/* The offset in the file `path` of `offset` bytes into a function, given by name or address. */
int probe_locate(const char *path, const char *symbol, uint64_t offset, uint64_t *file_offset,
		 struct bd_error *error);
