/* Decodes the sideband of a hardware trace: perf's records of switches, tasks and AUX spans. */
#pragma once

#include <linux/perf_event.h>

#include "event/record.h"

enum sideband_kind {
	SIDEBAND_SPAN, /* PERF_RECORD_AUX: the driver has ended a span */
	SIDEBAND_TRACE_START,
	SIDEBAND_SWITCH_IN,
	SIDEBAND_SWITCH_OUT,
	SIDEBAND_CGROUP,
	SIDEBAND_FORK,
	SIDEBAND_RENAME,
	SIDEBAND_EXEC,
	SIDEBAND_EXIT,
	SIDEBAND_LOST,
	SIDEBAND_OVERFLOW, /* made by us: the ring may have been full from `time` to `until` */
};

struct sideband_record {
	uint64_t time, arrival;
	enum sideband_kind kind;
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
bool sideband_decode(const struct perf_event_header *header, struct sideband_record *side);
