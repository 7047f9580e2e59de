/* A collector that is sampling, with the watch on its triggers and the settings that both need. */
#pragma once

#include "command/agent/settings.h"
#include "command/agent/target_watch.h"

struct source {
	struct agent_settings *settings;
	struct trigger_watch *watch;
	struct bd_collector *collector;
	struct target_watch target_watch;
	char host_name[256]; /* from under --host-root; empty where our own stands */
};

/* The first source gives up privileges, before there is any other thread. */
struct privileges {
	bool dropped;
	uint64_t given_up;
};

/* Becomes an owner of `settings`. */
int source_create(struct agent_settings *settings, struct privileges *privileges,
		  struct source **source, struct bd_error *error);
/* On any thread. NULL is allowed. */
void source_destroy(struct source *source);
