/* Events whose PMU writes a trace into an AUX area, and takes no samples. */
#include <sys/mman.h>

#include "base/text.h"
#include "capture/events/kinds.h"
#include "capture/ring/perf_ring.h"

/* Operations between two of SPE's samples: some thousands a second, on a busy CPU. */
#define SPE_PERIOD (1 << 20)
/* SPE accepts no AUX area with fewer pages. */
#define PROBE_PAGES 2

static const struct tracer {
	const char *prefix;
	enum aux_format format;
	const char *defaults[3]; /* terms that are 1 unless the user says otherwise */
} tracers[] = {
	{"arm_spe", AUX_ARM_SPE, {"ts_enable"}},
	{"intel_pt", AUX_INTEL_PT, {"pt", "branch", "tsc"}},
};

/* sysfs does not say whether a PMU has an AUX area, so this tries to map one. */
static bool has_aux_area(uint32_t type)
{
	struct perf_event_attr attr = {.type = type, .disabled = 1, .exclude_kernel = 1};
	struct perf_ring ring = {0};
	size_t page = getpagesize();
	int fd = perf_event_open(&attr, 0, -1);

	if (fd < 0 || perf_ring_map(&ring, fd, page, false))
		return false;

	void *area = perf_ring_map_aux(&ring, PROBE_PAGES * page, false);

	if (area != MAP_FAILED)
		munmap(area, PROBE_PAGES * page);
	perf_ring_unmap(&ring);
	return area != MAP_FAILED;
}

void aux_event_recognize(const char *pmu, struct event_spec *spec)
{
	for (const struct tracer *tracer = tracers; tracer < tracers + ARRAY_SIZE(tracers);
	     tracer++) {
		if (!text_starts_with(pmu, tracer->prefix))
			continue;
		spec->source = SOURCE_AUX;
		spec->aux_format = tracer->format;
		/* An old kernel may lack one of these terms, so failures are ignored. */
		for (size_t i = 0; i < ARRAY_SIZE(tracer->defaults) && tracer->defaults[i]; i++)
			pmu_apply_term(pmu, tracer->defaults[i], "1", spec, NULL);
		return;
	}
	if (!spec->on_core && spec->attr.type >= PERF_TYPE_MAX && has_aux_area(spec->attr.type))
		spec->source = SOURCE_AUX;
}

void aux_event_set_period(struct event_spec *spec, uint64_t period)
{
	spec->attr.sample_period = period ?: spec->aux_format == AUX_ARM_SPE ? SPE_PERIOD : 1;
	spec->period = spec->aux_format == AUX_ARM_SPE ? spec->attr.sample_period : 0;
}
