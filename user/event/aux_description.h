/* What a reader must know of a hardware trace, beside its bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Recordings store these values. */
enum aux_format {
	AUX_OPAQUE,
	AUX_ARM_SPE,
	AUX_INTEL_PT,
};

/* The hardware's counter against the collector's clock: one instant on both, and the slope. */
struct tick_line {
	uint64_t ticks, time;
	uint64_t scale; /* nanoseconds for 2^32 ticks */
};

/* It saturates at 0 and at INT64_MAX. */
static inline uint64_t tick_line_time(const struct tick_line *line, uint64_t ticks)
{
	double after = (double)(int64_t)(ticks - line->ticks) * (double)line->scale / 0x1p32;
	double time = (double)line->time + after;

	return time < 1 ? 0 : time > 0x1p62 ? INT64_MAX : line->time + (uint64_t)(int64_t)after;
}

struct aux_description {
	enum aux_format format;
	uint32_t pmu_type;
	uint64_t config[3];
	bool exclude_user, exclude_kernel;
	uint64_t cpu_model; /* MIDR_EL1 on arm64; otherwise 0 */
	struct tick_line clock;
};
