/*
 * Schedules the sweeps. A sweep is a job that visits the blocked threads, to get a stack for each
 * wait that has none. If one hangs on a process's memory, the next leaves that process out.
 */
#pragma once

#include "capture/bpf/wait_hooks.h"
#include "collector/context/context.h"

struct sweep_job;

struct sweeper {
	struct context *context;
	const struct wait_hooks *hooks;
	bool wanted; /* a sweep was requested from user space, and not by the BPF hooks */

	struct sweep_job *job;	       /* the current one, or NULL */
	VEC(struct sweep_job *) stuck; /* earlier ones that are still reading */
	uint64_t started, next_start, next_regular;
	uint64_t polled, stalled_ns;
	unsigned int threads_read;

	/* When the latest sweep that left nothing out began and ended. */
	uint64_t whole_from, whole_until;
	/* An estimate of the waiting by threads that the kernel's table had no room for. */
	uint64_t untracked_ns, counted_until;
};

void sweeper_init(struct sweeper *sweeper, struct context *context, const struct wait_hooks *hooks);
/* The pools must be gone by now. */
void sweeper_deinit(struct sweeper *sweeper);
/* Asks for a sweep, which starts once the pause after the last one is over. */
void sweeper_request(struct sweeper *sweeper);
void sweeper_poll(struct sweeper *sweeper);
/* Replaces sweeper_poll() after sampling has stopped. True once no sweep is needed or possible. */
bool sweeper_finish(struct sweeper *sweeper);
