/* The data section of perf.data: samples, each after the records that explain it. */
#pragma once

#include <linux/perf_event.h>

#include "base/writer.h"
#include "export/perf/layout.h"

/* The fields of each sample. Other records end with the same ones, less those that need a stack. */
#define PERF_FIELDS                                                                                \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_CGROUP)

static inline uint64_t perf_event_id(size_t event)
{
	return event + 1;
}

/* The section so far. Without an `out` it is only measured. */
struct perf_section {
	struct writer *out;
	uint64_t size;
};

void perf_put(struct perf_section *section, const void *bytes, size_t size);
void perf_put_header(struct perf_section *section, uint32_t type, uint16_t misc, size_t body_size);

/*
 * Returns the section's size in `size`, and 0 or -ENOMEM. With no `out` it only measures: the
 * file's header needs the size, and the output may be a pipe.
 */
int perf_write_records(const struct perf_layout *layout, struct writer *out, uint64_t *size);

/* perf refuses the whole file if it holds a trace of an unknown format. */
static inline bool perf_takes_trace(const struct bd_profile *profile)
{
	return profile->aux.present && profile->aux.description.format != AUX_OPAQUE;
}

/* Writes the records that describe and hold the trace. Returns 0 or -ENOMEM. */
int perf_write_trace(const struct bd_profile *profile, struct perf_section *section);
