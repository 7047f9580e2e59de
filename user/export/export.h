/*
 * The output formats. The files of this folder only lay out and write: what they show is worked out
 * in user/analysis. A new format is a file that defines an export_fn, and a line in the table here.
 */
#pragma once

#include "base/writer.h"
#include "profile/profile.h"

/* `options` has its defaults filled in. The caller flushes `out`. */
typedef int export_fn(const struct bd_profile *profile, const struct bd_write_options *options,
		      struct writer *out, struct bd_error *error);

struct export_format {
	export_fn *write;
	const char *name;
	const char *endings[2]; /* of a file's name; the first is the usual one */
	const char *media_type; /* NULL for binary data */
	bool browser_shows_it;	/* otherwise a server offers it as a download */
	bool takes_sums;	/* it is as good when samples are summed over steps of time */
};

/* A file name takes the first format that fits, so ".named.data" comes before ".data". */
#define EXPORT_FORMATS(FORMAT)                                                                     \
	FORMAT(export_html, "html", {".html", ".htm"}, "text/html; charset=utf-8", true, true)     \
	FORMAT(export_svg, "svg", {".svg"}, "image/svg+xml", true, true)                           \
	FORMAT(export_folded, "folded", {".folded"}, "text/plain; charset=utf-8", true, true)      \
	FORMAT(export_pprof, "pprof", {".pb.gz", ".pprof"}, NULL, false, true)                     \
	FORMAT(export_perf_named, "perf-named", {".named.data"}, NULL, false, false)               \
	FORMAT(export_perf, "perf", {".data"}, NULL, false, false)                                 \
	FORMAT(export_speedscope, "speedscope", {".speedscope.json"}, "application/json", false,   \
	       false)                                                                              \
	FORMAT(export_trace, "trace", {".trace.json"}, "application/json", false, false)           \
	FORMAT(export_recording, "bdr", {".bdr"}, NULL, false, false)

#define DECLARE_FORMAT(write, ...) export_fn write;
EXPORT_FORMATS(DECLARE_FORMAT)

/* NULL if no format has that name. */
const struct export_format *export_format_named(const char *name);
