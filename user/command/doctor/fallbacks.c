/* Which fallbacks the self-test's recording used, and what each of them costs. */
#include <stdio.h>

#include "binary/cached_lookup.h"
#include "command/doctor/checks.h"

void check_fallbacks(struct examination *exam, struct finding *finding)
{
	if (!exam->backend) {
		conclude(finding, FINDING_UNTESTED, "the self-test has made no recording");
		return;
	}

	bool by_perf = strcmp(exam->backend, "perf") == 0;
	bool by_mmap2 = strcmp(exam->mapping_source, "perf/mmap2") == 0;
	const struct {
		bool in_use;
		const char *cost;
	} fallbacks[] = {
		{by_perf, "the perf backend: no off-CPU time, Python frames or containers by name"},
		{strcmp(exam->backend, "bpf-compatible") == 0,
		 "the compatible BPF object: each sample takes more CPU time"},
		{by_mmap2,
		 "mappings from perf: code that mremap moves, and the files of a container's "
		 "process that ends within 0.1 s, may stay unnamed"},
		{by_mmap2 && cached_lookup_needs_thread(),
		 "lookups by a thread: a file system that hangs delays samples by 0.3 s a mapping"},
	};
	char text[sizeof(finding->detail)];
	size_t used = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fallbacks) && used < sizeof(text); i++) {
		if (fallbacks[i].in_use)
			used += snprintf(text + used, sizeof(text) - used, "%s%s", used ? "; " : "",
					 fallbacks[i].cost);
	}
	conclude(finding, used ? FINDING_LIMITED : FINDING_OK, "%s", used ? text : "none in use");
	if (used)
		prescribe(finding, "%s",
			  by_perf ? "the lines above tell why BPF cannot be used"
				  : "use Linux 6.1 or later, and set none of BACKDRAFT_BPF, "
				    "BACKDRAFT_MAPPINGS and BACKDRAFT_LOOKUP");
}
