#include "recording/input_kind.h"

#include <ctype.h>

#include "base/text.h"
#include "base/util.h"

#define HEAD_SIZE (16 * KIB)
#define BINARY_HEAD_SIZE 512

#define STARTS(text) .start = (text), .start_size = sizeof(text) - 1
#define HOLDS(text) .holds = (text)

#define FOLD_WITH(script) "fold it with FlameGraph's " script " first"
#define GIVE_SOURCE "give the recording or the folded stacks that it was made from"
#define FOLD_ITS_SOURCE "have the tool that wrote it write folded (or \"collapsed\") stacks"

#define PERF_SCRIPT                                                                                \
	"it is the output of `perf script` without a thread's id and a time: leave out its -F"
#define PERF_REPORT "it is the output of `perf report`: give that of `perf script` instead"
#define CALLGRIND "it is a callgrind profile, which has no whole stacks: read it with KCachegrind"
#define DTRACE "it is the output of DTrace: " FOLD_WITH("stackcollapse.pl")
#define BCC "it is the text of a BCC tool: run that with -f, which folds the stacks"
#define BPFTRACE "it is the output of bpftrace: " FOLD_WITH("stackcollapse-bpftrace.pl")
#define OLD_PPROF "it is pprof's text: convert it with `go tool pprof -proto`"
#define PPROF "it is named as a pprof profile, but does not begin like one"
#define JSON "it is JSON: " FOLD_ITS_SOURCE

/* The first that fits counts, so the particular comes before the general. */
static const struct input_kind kinds[] = {
	{STARTS("\xef\xbb\xbf"), .encoding = "UTF-8"},
	{STARTS("\xff\xfe\0\0"), .encoding = "UTF-32LE"},
	{STARTS("\0\0\xfe\xff"), .encoding = "UTF-32BE"},
	{STARTS("\xff\xfe"), .encoding = "UTF-16LE"},
	{STARTS("\xfe\xff"), .encoding = "UTF-16BE"},

	{STARTS("\x28\xb5\x2f\xfd"), .advice = "decompress it with zstd first"},
	{STARTS("\3757zXZ"), .advice = "decompress it with xz first"},
	{STARTS("BZh"), HOLDS("1AY&SY"), .advice = "decompress it with bzip2 first"},
	{STARTS("\x04\x22\x4d\x18"), .advice = "decompress it with lz4 first"},
	{STARTS("PK\3\4"), .advice = "unzip it first"},
	{STARTS("\177ELF"), .advice = "it is a program: profile it with `backdraft record`"},
	{STARTS("\x89PNG"), .advice = "it is a picture: " GIVE_SOURCE},
	{STARTS("PERFILE2"), .advice = "it is a perf.data file",
	 .converter = "perf script -F +pid -i"},
	{STARTS("FLR\0"),
	 .advice = "it is a JFR recording: fold it with async-profiler's `jfrconv -o collapsed`"},
	{STARTS("gmon\1\0"), .advice = "it is gprof's data, which has no whole stacks"},
	{STARTS("Nettrace"), .advice = "it is a .NET trace: read it with `dotnet-trace`"},

	{STARTS("<!DOCTYPE html"), .advice = "it is a page: " GIVE_SOURCE},
	{STARTS("<html"), .advice = "it is a page: " GIVE_SOURCE},
	{STARTS("<"), HOLDS("<svg"), .advice = "it is an SVG picture: " GIVE_SOURCE},
	{STARTS("<?xml"), .advice = "it is XML: " FOLD_ITS_SOURCE},
	{STARTS("<"), HOLDS("</"), .advice = "it is XML: " FOLD_ITS_SOURCE},
	{STARTS("{"), HOLDS("\"callFrame\""),
	 .advice = "it is V8's JSON, such as a .cpuprofile: open it in Chrome's DevTools"},
	{STARTS("{"), HOLDS("speedscope.app"),
	 .advice = "it is speedscope's JSON: open it in speedscope"},
	{STARTS("{"), HOLDS("\"traceEvents\""),
	 .advice = "it is Trace Event JSON: open it in Perfetto"},
	{STARTS("{"), HOLDS("\":"), .advice = JSON},
	{STARTS("["), HOLDS("\":"), .advice = JSON},

	{STARTS("# callgrind format"), .advice = CALLGRIND},
	{HOLDS("\nfn="), .advice = CALLGRIND},
	{HOLDS("\nmem_heap_B="), .advice = "it is a Massif profile: read it with ms_print"},
	{HOLDS("FUNCTION:NAME"), .advice = DTRACE},
	{STARTS("dtrace: "), .advice = DTRACE},
	/* Its frames are indented so, and are written module`function. */
	{STARTS("\n              "), HOLDS("`"), .advice = DTRACE},
	{STARTS("\n\n              "), HOLDS("`"), .advice = DTRACE},
	{HOLDS("\n    -                "), .advice = BCC},
	{STARTS("Attaching "), HOLDS("\n@"), .advice = BPFTRACE},
	{STARTS("@"), HOLDS("]: "), .advice = BPFTRACE},
	{HOLDS("\n]: "), .advice = BPFTRACE},
	{HOLDS("Hit Ctrl-C to end.\n\n"), .advice = BCC},
	{HOLDS("# Overhead "), .advice = PERF_REPORT},
	{HOLDS("# Children "), .advice = PERF_REPORT},
	{HOLDS("# Total Lost Samples:"), .advice = PERF_REPORT},
	{HOLDS(": \n\t"), .advice = PERF_SCRIPT},
	{HOLDS(" ([kernel.kallsyms])\n"), .advice = PERF_SCRIPT},
	{HOLDS("Flat profile:"), .advice = "it is the output of gprof, which has no whole stacks"},
	{HOLDS("java.lang.Thread.State"),
	 .advice = "it is a JVM's thread dump: " FOLD_WITH("stackcollapse-jstack.pl")},
	{HOLDS("jdk.ExecutionSample {"),
	 .advice = "it is the output of `jfr print`: fold the .jfr file with `jfrconv`"},
	{HOLDS("\n#0  "),
	 .advice = "it is a debugger's backtrace: " FOLD_WITH("stackcollapse-gdb.pl")},
	{HOLDS(" profile: total "), .advice = OLD_PPROF},
	{STARTS("heap profile: "), .advice = OLD_PPROF},
	{HOLDS("flat%   sum%"), .advice = "it is the output of pprof, which has no whole stacks"},
	{HOLDS("ncalls  tottime"),
	 .advice = "it is the output of cProfile, which has no whole stacks"},
	{STARTS("# HELP "), .advice = "it is a list of metrics for Prometheus"},

	/* These have no signature. */
	{.ending = ".pb.gz", .advice = PPROF},
	{.ending = ".pprof", .advice = PPROF},
	{.ending = ".csv", .advice = "it is CSV: write each row as a line like 'outer;inner 12'"},
	{.ending = ".tar", .advice = "unpack it with tar first"},
	{.ending = ".tar.gz", .advice = "unpack it with tar first"},
	{.ending = ".tgz", .advice = "unpack it with tar first"},
};

static bool fits(const struct input_kind *kind, const uint8_t *head, size_t size)
{
	if (size < kind->start_size)
		return false;
	for (size_t i = 0; i < kind->start_size; i++)
		if (tolower(head[i]) != tolower((uint8_t)kind->start[i]))
			return false;
	return !kind->holds || memmem(head, size, kind->holds, strlen(kind->holds));
}

const struct input_kind *input_kind_of(struct source *source, const char *name)
{
	size_t ready = source_fill(source, HEAD_SIZE);

	for (const struct input_kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++)
		if (kind->ending ? text_ends_with(name, kind->ending)
				 : ready && fits(kind, source_bytes(source), MIN(ready, HEAD_SIZE)))
			return kind;
	return NULL;
}

bool input_is_binary(struct source *source)
{
	size_t ready = source_fill(source, BINARY_HEAD_SIZE);

	return ready && memchr(source_bytes(source), 0, MIN(ready, BINARY_HEAD_SIZE));
}
