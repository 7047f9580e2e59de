/* Turns time that a thread has waited into samples of the profile. */
#pragma once

#include "collector/context/context.h"

/* Where and how a thread waited. */
struct wait_place {
	uint32_t stack, task;
	uint16_t cpu;
	enum wait_state state;
};

/* Stacks that each end with their waker's mark. One that is negative is left out. */
struct wait_cause {
	int waker;	/* it ended the wait */
	int holder;	/* the waker was itself waiting for this one */
	bool handed_on; /* other threads came between the two */
};

#define NO_CAUSE ((struct wait_cause){-1, -1, false})

struct wait_samples {
	struct context *context;
	uint16_t event;
	uint64_t remainder_ns; /* what rounding has left over */
	uint64_t unkept_ns;    /* received, but there was no memory to put it into the profile */
	VEC(uint32_t) scratch;
};

/* Adds a sample for `length` nanoseconds that ended at `time`. */
void wait_samples_add(struct wait_samples *samples, const struct wait_place *place,
		      struct wait_cause cause, uint64_t time, uint64_t length);
void wait_samples_deinit(struct wait_samples *samples);
