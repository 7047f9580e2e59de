/*
 * Sends profiles to Pyroscope and to OTLP receivers, from a thread of its own. Nothing that a
 * receiver does holds up the caller, or another receiver. Each sample that is handed over ends up
 * counted, for each receiver, as sent or as given up for a cause. See docs/agent.md.
 */
#pragma once

#include "base/error.h"
#include "base/writer.h"

#define PUSH_MAX_RECEIVERS 8

/* Zero or NULL chooses the default. Lists end with NULL. The calls below copy what they need. */
struct push_settings {
	/* "pyroscope+https://HOST", "otlp+http://HOST:4318", or a URL whose path or port tells. */
	const char *const *urls;
	const char *const *labels; /* "name=value", put on everything */
	const char *service;	   /* by default each container's name, or else each process's */
	const char *tenant;	   /* X-Scope-OrgID */
	/* The files are read again for each request or connection, so they may be replaced. */
	const char *ca_file; /* in place of the system's authorities */
	const char *certificate_file, *key_file;
	const char *token_file;	     /* a bearer token */
	const char *basic_auth_file; /* "user:password" */
	const char *headers_file;    /* lines of "Name: value" */
	uint64_t timeout_ns;	     /* for one try of one request: 10 s */
	uint64_t backoff_ns;	     /* before the second try, doubling from there: 500 ms */
	uint64_t queue_bytes;	     /* of compressed requests, for each receiver: 8 MiB */
};

struct push;

/* Reads the files, but contacts nobody. No message holds a secret. */
int push_check(const struct push_settings *settings, struct bd_error *error);

/* It has no URLs yet. `log` is called on the pushing thread. NULL without memory. */
struct push *push_create(bd_log_fn *log);
/* Gives up what is still queued, and says how much. NULL is allowed. */
void push_destroy(struct push *push);

/* A receiver whose URL stays keeps its queue and its counters. A failure changes nothing. */
int push_configure(struct push *push, const struct push_settings *settings, struct bd_error *error);

/* Takes over a named profile of the time since the last one. Never waits. */
void push_submit(struct push *push, struct bd_profile *profile);

/*
 * Cuts back-offs short, and waits until all is sent or given up, or until no more can be done by
 * `deadline`, on the clock of now_ns(). Returns whether the queues are empty.
 */
bool push_flush(struct push *push, uint64_t deadline);

/*
 * Appends the backdraft_push_* families in Prometheus's text format, with HELP and TYPE. With
 * `hide_urls`, receivers are numbered from 1.
 */
void push_write_metrics(struct push *push, bool hide_urls, struct writer *out);
