/*
 * Chooses the samples of the idle task to keep. Only a sample's kernel stack shows whether the CPU
 * was serving an interrupt.
 */
#pragma once

#include "backdraft.h"
#include "event/record.h"

struct idle_filter {
	enum bd_cpu_idle mode;
	struct {
		uint64_t start, end;
	} handlers[2]; /* the kernel's entries for interrupts, and for softirqs */
};

/* May read the kernel's symbols. False if they are hidden, so that no interrupt will be kept. */
bool idle_filter_init(struct idle_filter *filter, enum bd_cpu_idle mode);
/* For a sample with the pid 0. */
bool idle_filter_keeps(const struct idle_filter *filter, const struct sample_record *sample);
