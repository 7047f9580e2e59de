/*
 * Lists the threads that are in a wait which has no stack: one that began before sampling did, was
 * passed over, or was lost. Their stacks are read from outside.
 */
#pragma once

#include <stdatomic.h>

#include "capture/bpf/remote_walk.h"
#include "capture/ring/clock.h"

#define SWEEP_STUCK_MAX 8

struct sweep {
	int link; /* owned */
	size_t stack_limit;
	struct remote_reader interpreted;
	/* The processes whose memory is not to be read. If this is full, no memory is. */
	uint32_t stuck_pids[SWEEP_STUCK_MAX];
	size_t stuck_count;

	/* Another thread reads these to tell whether the sweep is stuck, and on which process. */
	atomic_uint reading_pid, threads_read;

	struct map samples; /* by serial; each begins a wait */
	uint64_t first_serial, last_serial;
	bool is_partial;    /* more threads were listed than one sweep has memory for */
	uint64_t untracked; /* waiting threads for which the kernel's table had no room */
};

/* May block, since another process's memory can lie on a file system that hangs. */
int sweep_read(struct sweep *sweep);
void sweep_deinit(struct sweep *sweep);
