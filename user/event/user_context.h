/* What a sample holds of user space: its registers, and copies of parts of its stacks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shared/machine.h"

struct user_registers {
	uint64_t value[REGISTER_COUNT];
};

struct stack_segment {
	uint64_t address;
	uint64_t size;
	const uint8_t *bytes;
};

/* All zeros unless the thread is one of Go's. See struct go_stacks in bpf/shared/events.h. */
struct goroutine {
	uint64_t low, high;
	uint64_t saved_sp, saved_pc;
	uint64_t system_sp;
	uint64_t saved_link;
};

/*
 * The stack that was in use comes first, from the red zone upwards; then any stack that it
 * interrupted. A page that was not in memory is a gap between segments. An 8-byte aligned word
 * never spans two segments.
 */
struct stack_copy {
	const struct stack_segment *segments;
	size_t count;
	uint64_t initial_sp; /* the process's stack pointer at exec, where argc lies */
	bool limited;	     /* the copy stopped at a size limit, not at the stack's top */
	bool lacks_red_zone; /* the copy begins at the stack pointer */
	bool is_fibers;	     /* this is a fiber's stack, and not the one the thread began on */
	struct goroutine goroutine;
	struct stack_segment code; /* from the interrupted instruction on; empty if not copied */
};
