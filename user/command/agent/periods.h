/*
 * Cuts time into spans that neither overlap nor leave gaps. Each is measured for the quality of
 * its names, and pushed if there are receivers.
 */
#pragma once

#include "command/agent/collector_thread.h"

/* Fill in the first member of a zeroed one. */
struct rounds {
	struct keeper *keeper;

	struct push *push;
	struct event *timer;
	uint64_t interval_ns, next_from;
	unsigned int under_way;
	bool pushes;
	struct bd_quality quality; /* its frames, summed */
	uint64_t failed;
};

int rounds_init(struct rounds *rounds, struct event_base *base, struct bd_error *error);
void rounds_deinit(struct rounds *rounds);

/* A failure changes nothing. */
int rounds_configure(struct rounds *rounds, const struct agent_settings *settings,
		     struct bd_error *error);
/* Ends the current span now. */
void rounds_flush(struct rounds *rounds);
