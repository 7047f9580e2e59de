/* The events of a session: those of -e, and those that its subcommand adds. */
#pragma once

#include "command/common/options.h"
#include "command/common/units.h"

#define CHOSEN_EVENTS_MAX 16

struct chosen_event {
	char name[1024];
	bool live, hidden; /* as in struct bd_event; a hidden one takes no stacks */
};

/* A zeroed one is empty, and there is nothing to free. */
struct chosen_events {
	struct chosen_event items[CHOSEN_EVENTS_MAX];
	size_t count;
	/*
	 * What every event that is not hidden has in common. Its frequency is that of -F and its
	 * period that of -c, or 0 where the option was not given.
	 */
	struct bd_event common;
};

option_fn option_events; /* struct chosen_events, from EVENT[,EVENT]..., and may be repeated */

/* For a trigger. An event that -e did not choose is added, and is left out of profiles. */
int chosen_events_make_live(struct chosen_events *events, const char *name, struct bd_error *error);
/* " at 997 Hz", where `frequency` is the rate of every event; otherwise nothing. */
struct shown chosen_events_rate(const struct chosen_events *events, uint32_t frequency);
int chosen_events_add_to(const struct chosen_events *events, struct bd_collector *collector,
			 struct bd_error *error);
/* Whether `alloc` or `heap` is among them. */
bool chosen_events_have_memory(const struct chosen_events *events);
