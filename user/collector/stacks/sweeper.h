/* Runs the sweeps for waits without a stack: when they are due, and past processes that hang. */
#pragma once

#include "capture/bpf/wait_hooks.h"
#include "collector/context/context.h"

struct sweep_job;

/* Needs `context` and `hooks`, and is otherwise zeroed. */
struct sweeper {
	struct context *context;
	const struct wait_hooks *hooks;
	bool wanted; /* for a reason that the hooks do not know of */

	struct sweep_job *job;	       /* the current one, or NULL */
	VEC(struct sweep_job *) stuck; /* earlier ones that are still reading */
	uint64_t started, next_start;
	uint64_t polled, stalled_ns;
	unsigned int threads_read;

	/* When the latest sweep that left nothing out began and ended. */
	uint64_t whole_from, whole_until;
	/* An estimate of the waiting by threads that the kernel's table had no room for. */
	uint64_t untracked_ns, counted_until;
};

/* The pools must be gone by now. */
void sweeper_deinit(struct sweeper *sweeper);
void sweeper_poll(struct sweeper *sweeper);
/* In its place, after sampling has stopped. True once no further sweep is needed, or possible. */
bool sweeper_finish(struct sweeper *sweeper);
