/*
 * Finds the threads that are blocked in a wait which is not being timed: one that began before
 * sampling did, was passed over, or was lost. Their stacks are read from outside.
 */
#pragma once

#include "capture/clock.h"
#include "capture/interpreters.h"

struct sweep {
	int sweep_link, recount_link; /* owned */
	struct record_clock clock;
	size_t stack_limit;
	struct outside_reader interpreted;

	struct record_list samples; /* each begins a wait; then the functions that they refer to */
};

/* May block. */
int sweep_take(struct sweep *sweep);
void sweep_deinit(struct sweep *sweep);
