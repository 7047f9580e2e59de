/* Real stacks of this program, copied as the sampler would copy them. */
#pragma once

#include "base/vec.h"
#include "event/user_context.h"

#define STACK_DEPTH 30

struct stack_sample {
	struct user_registers registers;
	uint64_t address, size;
	uint64_t *words;
};

/* The program's code appears `copies` times, `stride` apart, as if it were so many libraries. */
struct layout {
	uint64_t start, end;
	uint64_t stride;
	unsigned int copies;
};

struct stacks {
	VEC(struct stack_sample) samples; /* all different */
	uint64_t initial_sp;
};

/* To be called by main(), for the depth to be right. */
int stacks_make(struct stacks *stacks, size_t count, const struct layout *layout);
void stacks_free(struct stacks *stacks);
