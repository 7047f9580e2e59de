/*
 * A made-up host in place of the kernel. It is a capture backend whose backward rings are plain
 * memory, written at the pace of the clock, so that all that follows them is the real collector.
 */
#pragma once

#include <stdatomic.h>

#include "event/record.h"
#include "stacks.h"

struct host {
	unsigned int cpus, rate, processes, threads;
	uint64_t samples_per_cpu;
	struct stacks stacks;
	struct record_list own_mappings; /* every process has these, and the layout's copies */
	struct layout layout;

	/* The processes come first, and then each stack once. The rest waits for this to be set. */
	_Atomic uint64_t start;

	/* What the capture's thread reports. */
	_Atomic uint64_t written;
	_Atomic uint64_t writing_ns; /* CPU time that would be the kernel's */
	_Atomic uint64_t reading_ns;
	_Atomic uint64_t bytes;
	size_t ring_bytes, metadata_bytes; /* as the collector chose them */
};

extern struct host host;

/* Finds the program's own mappings, and lays out copies until there are `mappings` in all. */
int host_read_mappings(unsigned int mappings);
