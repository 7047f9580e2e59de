/*
 * Turns perf's own records into raw ones, which know a pid and a tid but no address space.
 * threads.h completes them. Until then:
 *  - `space` is the kernel's id of the event that wrote the record;
 *  - forks and exits are those of threads;
 *  - a new name is a RAW_RENAME, or a RECORD_EXEC with no path.
 */
#pragma once

#include "capture/ring/decode.h"

#define RAW_RENAME RECORD_ALIVE

/* The general registers and the pc. */
#ifdef BD_ARM64
#define SAMPLED_REGISTERS 0x1ffffffffULL
#else
#define SAMPLED_REGISTERS 0xff01ffULL
#endif

/* Describes a ring, as far as is needed to decode its records. */
struct raw_source {
	uint32_t cpu;
	uint16_t event;
	uint64_t sample_type;
	size_t kernel_depth_max;
};

/* Appends at most one record, passes over what is malformed, and fails only with -ENOMEM. */
int raw_decode(const struct perf_event_header *header, const struct raw_source *source,
	       struct record_list *out);

/*
 * The address of argc, if a copy of a stack holds what exec leaves there: the arguments, the
 * environment and the auxiliary vector. Otherwise 0.
 */
uint64_t find_initial_sp(const struct stack_segment *stack);
