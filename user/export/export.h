/* What every output format implements. */
#pragma once

#include "base/writer.h"
#include "profile/profile.h"

/* `options` is whole, with its defaults filled in. The caller flushes `out`. */
typedef int export_fn(const struct bd_profile *profile, const struct bd_write_options *options,
		      struct writer *out, struct bd_error *error);

export_fn export_folded;
export_fn export_perf, export_perf_named;
export_fn export_pprof;
export_fn export_speedscope;
export_fn export_trace;
