/* Hardware trace in perf.data, for perf's own decoders. */
#pragma once

#include "export/perf/records.h"

/* perf refuses the whole file if it holds a trace of an unknown format. */
static inline bool perf_takes_trace(const struct bd_profile *profile)
{
	return profile->aux.present && profile->aux.description.format != AUX_OPAQUE;
}

/* Writes the records that describe and hold the trace. Returns 0 or -ENOMEM. */
int perf_write_trace(const struct bd_profile *profile, struct perf_section *section);
