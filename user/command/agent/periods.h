/*
 * Takes a snapshot at each push interval, so that the spans neither overlap nor leave gaps. It
 * counts the named frames of each span, and pushes the span if there are receivers.
 */
#pragma once

#include "command/agent/collector_thread.h"

struct periods {
	struct collector_thread *collector_thread;

	struct push *push;
	struct event *timer;
	uint64_t interval_ns, next_from;
	unsigned int under_way;
	bool pushes;
	struct bd_quality quality; /* the frame counts of all spans so far */
	uint64_t failed;
};

int periods_init(struct periods *periods, struct event_base *base,
		 struct collector_thread *collector_thread, struct bd_error *error);
void periods_deinit(struct periods *periods);

/* A failure changes nothing. */
int periods_configure(struct periods *periods, const struct agent_settings *settings,
		      struct bd_error *error);
/* Ends the current span now. */
void periods_flush(struct periods *periods);
