/* What a decoder must know about a hardware trace, besides its bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Recordings store these values. */
enum aux_format {
	AUX_OPAQUE,
	AUX_ARM_SPE,
	AUX_INTEL_PT,
};

/* Converts the hardware's counter to the collector's clock, by a point and a slope. */
struct tick_line {
	uint64_t ticks, time;
	uint64_t scale; /* nanoseconds for 2^32 ticks */
};

/* The result saturates at 0 and at INT64_MAX. */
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
