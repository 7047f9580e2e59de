/*
 * Splits a span of trace into chunks of one thread each. Bytes whose thread is not certain stay
 * unattributed.
 */
#pragma once

#include "aux/area.h"
#include "aux/threads.h"
#include "aux/ticks.h"

/* What is known of one CPU. */
struct splitter {
	enum aux_format format;
	uint32_t cpu;
	const struct run_intervals *intervals;
	const struct tick_clock *clock;
	const struct aux_threads *threads;
	bool ends_at_switch; /* the kernel is sure to end a span at every context switch */
	/*
	 * We are in the initial pid namespace, so packets' context ids are our tids, and 0 is the
	 * idle task.
	 */
	bool in_initial_pids;
};

/* Appends RECORD_AUX records that hold each of the span's bytes once. Returns 0 or -ENOMEM. */
int aux_split(const struct splitter *splitter, const struct aux_span *span, const uint8_t *bytes,
	      struct record_list *out);
