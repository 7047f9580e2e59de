/* The events of a session: those of -e, and those that its subcommand adds. */
#pragma once

#include "command/common/options.h"
#include "command/common/units.h"

#define CHOSEN_EVENTS_MAX 16

struct chosen_event {
	char name[1024];
	bool live, no_stack, hidden; /* as in struct bd_event */
};

/* A zeroed one is empty, and there is nothing to free. */
struct chosen_events {
	struct chosen_event items[CHOSEN_EVENTS_MAX];
	size_t count;
	/* These hold for every event that is not hidden. */
	uint32_t frequency; /* of -F, once the session is settled; 0 if it was not given */
	uint64_t period;    /* of -c */
	bool live, no_stack;
};

option_fn option_events;   /* struct chosen_events, from EVENT[,EVENT]..., and may be repeated */
option_fn option_period;   /* uint64_t, above 0 */
option_fn option_cpu_idle; /* enum bd_cpu_idle */

/* Adds a live event that is left out of profiles, as for a trigger. */
int chosen_events_add_hidden(struct chosen_events *events, const char *name, bool no_stack,
			     struct bd_error *error);
/* How many are not hidden. */
size_t chosen_events_visible(const struct chosen_events *events);
/* " at 997 Hz", where `frequency` is the rate of every event; otherwise nothing. */
struct shown chosen_events_rate(const struct chosen_events *events, uint32_t frequency);
int chosen_events_add_to(const struct chosen_events *events, struct bd_collector *collector,
			 struct bd_error *error);
