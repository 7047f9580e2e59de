/*
 * Checks the triggers that are based on polled counters: the thresholds, and OOM kills that no
 * tracepoint reports.
 */
#pragma once

#include "command/trigger/trigger.h"

/* Any spike of twice this length fills one interval. */
#define TRIGGER_POLL_NS NS_PER_S

struct trigger_poll;

/* `what` follows the trigger's spelling in a description. */
typedef void trigger_fire_fn(void *context, size_t index, const char *what);

/* Refuses what cannot be served. Gives NULL, and succeeds, if no trigger needs counters. */
int trigger_poll_create(const struct triggers *triggers, const struct session_settings *settings,
			pid_t command, struct trigger_poll **poll, struct bd_error *error);
void trigger_poll_destroy(struct trigger_poll *poll);

void trigger_poll_run(struct trigger_poll *poll, const struct triggers *triggers,
		      trigger_fire_fn *fire, void *context);
