/* Starts, stops and reads the BPF hooks that time waits (bpf/waits/). */
#pragma once

#include "capture/bpf/sweep.h"
#include "shared/events.h"

/* It borrows from the loaded BPF object. Any thread may use it. */
struct wait_hooks {
	volatile struct shared_state *shared;
	struct programs *programs;
	const struct record_clock *clock;
	size_t event, stack_limit;
};

/* What the hooks have counted, whether or not user space got to see it. */
struct wait_totals {
	uint64_t waited_ns;	  /* the weights of the waits that have ended */
	uint64_t running_samples; /* the event's other samples */
};

/* Call this as soon as sampling has started. */
void wait_hooks_start(const struct wait_hooks *hooks);
/* Call this just before sampling stops. Waits that end or are found later count up to now. */
void wait_hooks_set_end(const struct wait_hooks *hooks);
/* Returns the time of wait_hooks_set_end(), or UINT64_MAX before that call. */
uint64_t wait_hooks_end(const struct wait_hooks *hooks);
/* Turns the hooks off. Returns the time of all waits that were still open. */
uint64_t wait_hooks_stop(const struct wait_hooks *hooks);

/* The time at which the wait with this id began. */
uint64_t wait_hooks_beginning(const struct wait_hooks *hooks, uint64_t wait_id);
struct wait_totals wait_hooks_totals(const struct wait_hooks *hooks);

/* Whether some open wait may lack a stack. */
bool wait_hooks_want_sweep(const struct wait_hooks *hooks);
/* Call this after records were lost. The next sweep then lists all open waits again. */
void wait_hooks_recheck(const struct wait_hooks *hooks);
/* Readies a zeroed sweep. */
int wait_hooks_prepare_sweep(const struct wait_hooks *hooks, struct sweep *sweep);
/*
 * After sweep_read(). Adds a sample to `found` for each wait that is still open, dated now, and the
 * functions that they refer to. This never blocks.
 */
int wait_hooks_finish_sweep(const struct wait_hooks *hooks, struct sweep *sweep,
			    struct record_list *found);
