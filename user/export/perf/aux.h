/* Hardware trace in perf.data, for perf's own decoders. */
#pragma once

#include "base/writer.h"
#include "profile/profile.h"

/* perf refuses a whole file for a trace whose format it is not told. */
static inline bool perf_takes_trace(const struct bd_profile *profile)
{
	return profile->aux.present && profile->aux.description.format != AUX_OPAQUE;
}

/* Writes the records that describe and hold the trace, as perf_write_records() does. */
int perf_write_trace(const struct bd_profile *profile, struct writer *out, uint64_t *size);
