/*
 * One CPU's perf events. It has two sample rings, the twins, so that one can be written while the
 * other is read. A third ring takes perf's own records, the notices.
 */
#pragma once

#include "capture/bpf/attachment.h"
#include "capture/bpf/programs.h"
#include "capture/ring/decode.h"

struct cpu_config {
	const struct programs *programs;
	size_t sample_bytes, notice_bytes;
	size_t margin;	   /* see backward_ring_settle() */
	bool with_mmap2;   /* perf reports the mappings */
	bool wake_at_once; /* for every sample */
	bool exclude_idle;
	bool within_rate_limit; /* lower a frequency to the kernel's limit */
	const struct event_spec *events;
	size_t event_count;
	uint64_t rates[EVENT_MAX]; /* by event: the period or frequency that the kernel is given */
};

/* A zeroed one is closed. */
struct cpu_rings {
	uint32_t cpu;
	struct perf_ring twins[2], notices;
	bool notices_filled; /* at the last drain, so that some may have been refused */
	struct attachment samplers[EVENT_MAX];
	size_t sampler_count;
	uint64_t event_ids[EVENT_MAX]; /* by event; 0 for one that is not opened on each CPU */
};

/* The samplers start disabled. -ENODEV if the CPU is offline. A failure leaves it closed. */
int cpu_rings_open(struct cpu_rings *rings, uint32_t cpu, const struct cpu_config *config,
		   struct bd_error *error);
void cpu_rings_close(struct cpu_rings *rings);

static inline bool cpu_rings_are_open(const struct cpu_rings *rings)
{
	return rings->notices.control;
}

/* Disabling waits for a sample that is being taken. */
int cpu_rings_enable(struct cpu_rings *rings, bool enabled);

/* The event's period, or its frequency if that is what it has. */
int cpu_rings_set_rate(struct cpu_rings *rings, size_t event, uint64_t rate);

/* `copy` is scratch space. */
int cpu_rings_drain_twin(struct cpu_rings *rings, unsigned int twin, size_t margin,
			 struct ring_copy *copy, struct record_list *out);
int cpu_rings_drain_notices(struct cpu_rings *rings, struct ring_copy *copy,
			    struct record_list *out);
