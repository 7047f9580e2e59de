/*
 * A span of the past, as a request names it. What the window holds of it comes from there, and
 * what is older from the history.
 */
#pragma once

#include <event2/keyvalq_struct.h>

#include "command/agent/agent.h"
#include "command/input/input.h"

/* `last=all`. */
#define LAST_ALL UINT64_MAX

#define PAST_PARAMETERS "last, from, to, pid, comm, container, pod, event, threads and label"

/* It must be the first member of a request that was allocated with calloc(). */
struct past {
	struct snapshot_job snapshot;
	struct client *client;	/* NULL once it has gone */
	struct evkeyvalq query; /* values point into it */
	uint64_t last_ns;	/* 0 if it was not given */
	struct input_filter selection;

	/* These are set by past_plan(). Times count from 1970. */
	uint64_t now;
	uint64_t earliest; /* nothing older is wanted */
	char *history;	   /* the directory, if the span reaches into it */
};

extern const struct cli_option last_options[]; /* parsed into `struct past` */

void past_deinit(struct past *past);

/* Sets options from the client's query. `known` lists them for a message. */
int past_parse(struct past *past, const struct client *client, const struct option_group *groups,
	       const char *known, struct bd_error *error);
/* Whether the request gave `from` or `to`. */
bool past_has_bounds(const struct past *past);

/* Decides what to take from where. Without `last` or a time, the span is the window. */
int past_plan(struct past *past, const struct agent *agent);
/* Holds the client and submits the job, or refuses the one and destroys the other. */
void past_submit(struct past *past, struct agent *agent, struct client *client);
/* Both of the above. */
void past_serve(struct past *past, struct agent *agent, struct client *client);
/* Refuses a request that could not be parsed or planned, and destroys its job. */
void past_refuse(struct past *past, struct client *client, const struct bd_error *error);
/* If the job has failed and the client is still there, refuses it. Returns whether to answer. */
bool past_may_answer(struct past *past);

/* The rest is for the job's work. */

/* A descriptor of the history's directory, or a negative errno. */
int past_open_history(const struct past *past);
/* The request's filter, with its times since 1970. `directory` is negative if there is none. */
struct bd_filter past_resolve(const struct past *past, int directory);
/* Replaces the job's profile by what the request selects, and notes what that lacks. */
int past_select(struct past *past);

/* What an answer covers, for its headers. */
struct past_cover {
	uint64_t from, to, covered_ns, missing_ns, step, samples;
	bool incomplete;
};

struct past_cover past_cover_of(const struct bd_profile *profile);
void past_add_headers(struct client *client, const struct past_cover *cover);
