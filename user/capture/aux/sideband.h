/* The records that go with a hardware trace, in one plain form. */
#pragma once

#include <linux/perf_event.h>

#include "event/record.h"

enum note_kind {
	NOTE_SPAN, /* the driver has ended one */
	NOTE_TRACE_START,
	NOTE_SWITCH_IN,
	NOTE_SWITCH_OUT,
	NOTE_CGROUP,
	NOTE_FORK,
	NOTE_RENAME,
	NOTE_EXEC,
	NOTE_EXIT,
	NOTE_LOST,
	NOTE_DEAF, /* not the kernel's: its ring may have been full, from `time` to `until` */
};

struct note {
	uint64_t time, arrival;
	enum note_kind kind;
	uint32_t cpu, pid, tid;
	union {
		struct {
			uint64_t offset, size;
			unsigned int flags; /* enum bd_aux_flag bits */
		} span;
		struct {
			uint32_t pid, tid;
		} parent;
		uint64_t cgroup, lost, until;
		char comm[RECORD_COMM_SIZE];
	};
};

/* Sets all but `cpu` and `arrival`. False for a record that is malformed, or of no use. */
bool note_decode(const struct perf_event_header *header, struct note *note);
