/*
 * The agent's source of samples: a running collector, the watches on its triggers and targets, and
 * the settings that they were made from. A reload may replace it as a whole.
 */
#pragma once

#include "command/agent/settings.h"
#include "command/agent/target_watch.h"
#include "command/history/slice.h"

struct agent_source {
	struct agent_settings *settings;
	struct trigger_watch *watch;
	struct bd_collector *collector;
	struct target_watch target_watch;
	struct slicer slicer;
	char host_name[256]; /* from under --host-root; empty if our own host name applies */
};

/* Holds a reference to `settings`. The first call drops privileges, before any thread starts. */
int source_create(struct agent_settings *settings, struct agent_source **source,
		  struct bd_error *error);
/* On any thread. NULL is allowed. */
void source_destroy(struct agent_source *source);
