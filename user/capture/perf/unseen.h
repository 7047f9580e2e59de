/*
 * Measures the CPU time that gets no sample. A thread's clock event counts all of its running,
 * also in the kernel where that may not be sampled, and also if it ends within its first period.
 * The difference between that count and the samples is what the profile lacks.
 *
 * In a virtual machine the clock also runs while the hypervisor has taken the CPU away. The
 * targets' part of that steal time is taken off, since it is no work of theirs.
 */
#pragma once

#include "capture/perf/sources.h"
#include "capture/perf/threads.h"

/* A zeroed one is ready. */
struct unseen_meter {
	uint64_t next_reading, last_reading;
	/* At the last reading: the clock's count, and the machine's busy and stolen ticks. */
	uint64_t counted_ns, busy_ticks, steal_ticks;
	uint64_t stolen_ns; /* of `counted_ns` */
	_Atomic uint64_t stopped_at;
};

/* Any thread, once the events have been disabled. */
void unseen_meter_stop(struct unseen_meter *meter);

/* After each drain. Appends a RECORD_UNSEEN if one is due, as it is after the last drain. */
int unseen_meter_read(struct unseen_meter *meter, const struct sources *sources,
		      const struct threads *threads, bool last, struct record_list *out);
