/*
 * Triggers: the conditions on which `record --last` and the agent save their window.
 *
 *	Parse `trigger_options` into a `struct triggers`. Then call session_settle(),
 *	trigger_watch_create(), session_init(), trigger_watch_start() and session_start().
 *	Whenever trigger_watch_fd() is readable, call trigger_watch_next() until it is false.
 *
 * Hits of events arrive through bd_collector_step(), which may run on another thread.
 */
#pragma once

#include "command/session/session.h"

#define TRIGGERS_MAX 16

enum trigger_kind {
	TRIGGER_CPU,
	TRIGGER_PRESSURE,
	TRIGGER_THROTTLED,
	TRIGGER_OOM,
	TRIGGER_EVENT,
};

struct trigger {
	enum trigger_kind kind;
	double threshold; /* 0.8 for 80% */
	char when[1024];  /* as it was given */
};

/* A zeroed one is empty, and there is nothing to free. */
struct triggers {
	struct trigger items[TRIGGERS_MAX];
	size_t count;
	uint64_t after_ns; /* of --after; waiting that long is the subcommand's job */
};

/* --trigger and --after. */
extern const struct cli_option trigger_options[];

/* A word for file names and metrics: "cpu", "pressure", "throttled", "oom" or "event". */
const char *trigger_kind_name(enum trigger_kind kind);

/* The text is clean, but may hold a slash. */
struct trigger_firing {
	enum trigger_kind kind;
	uint64_t time;	       /* of the hit, or of the end of the second that was measured */
	char description[640]; /* "cpu>80%: container web used 97% of its limit of 0.5 CPUs" */
};

struct trigger_watch;

/*
 * Copies `triggers`, which may be empty, and adds their events to `settings`, which must outlive
 * the watch. If there are any, it takes the collector's `on_occurrence` and `context`.
 */
int trigger_watch_create(const struct triggers *triggers, struct session_settings *settings,
			 struct trigger_watch **watch, struct bd_error *error);
/* After the collector has been destroyed. NULL is allowed. */
void trigger_watch_destroy(struct trigger_watch *watch);

/* Refuses a trigger that this machine cannot serve for the targets. `command` is a pid, or 0. */
int trigger_watch_start(struct trigger_watch *watch, pid_t command, struct bd_error *error);
/*
 * Replaces the triggers of a started watch, or fails and keeps them: -EBUSY for an event that the
 * collector was not started with.
 */
int trigger_watch_change(struct trigger_watch *watch, const struct triggers *triggers,
			 struct bd_error *error);

/* Readable after a hit, and once a second if there are counters to read. */
int trigger_watch_fd(const struct trigger_watch *watch);
/* Reads the counters if that is due, and takes the oldest firing. False if there is none. */
bool trigger_watch_next(struct trigger_watch *watch, struct trigger_firing *firing);
