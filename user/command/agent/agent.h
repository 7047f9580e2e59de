/* The state of a running agent, and its routes. Only the event loop's thread may use them. */
#pragma once

#include "command/agent/history.h"
#include "command/agent/periods.h"
#include "command/agent/saver.h"
#include "command/agent/server.h"

struct agent {
	int argc;
	char **argv;
	struct agent_settings *settings;
	struct event_base *base;
	struct event *signals, *firings, *stop_deadline;
	struct server server;
	struct collector_thread *collector_thread;
	struct trigger_watch *watch; /* of the source that the collector thread was given last */
	struct saver saver;
	struct periods periods;
	struct history history;
	LIST_HEAD(, profile_request) waiting; /* for the end of their span */
	uint64_t started_wall;
	uint64_t source_started; /* the window holds nothing older */
	uint64_t reloads, failed_reloads;
	bool last_reload_failed, stopping;
	int status;
};

/* The routes, whose context is the agent. */
void serve_viewer(struct client *client, void *context);
void serve_snapshot(struct client *client, void *context);
void serve_pprof(struct client *client, void *context);
void serve_diff(struct client *client, void *context);
void serve_values(struct client *client, void *context);
void serve_overview(struct client *client, void *context);
void serve_targets(struct client *client, void *context);
void serve_metrics(struct client *client, void *context);

/* Ends the spans that requests are waiting for, so that they get what there is. */
void exports_cut_short(struct agent *agent);
