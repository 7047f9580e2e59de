/* The true stack of a program that runs an instruction at a time, beside the unwinder's. */
#pragma once

#include "oracles/tracee.h"

struct caller {
	uint64_t pc;
	uint64_t sp; /* as the call left it */
};

struct run {
	struct tracee tracee;
	VEC(struct caller) callers;
	struct map reported; /* a set of addresses */
	unsigned long steps, exact, cut, wrong;
};

uint64_t read_word(const struct run *run, uint64_t address);
void add_caller(struct run *run, uint64_t pc, uint64_t sp);
/* Counts a step. Prints each place where a stack is cut or wrong, once. */
void compare(struct run *run, const struct user_registers *registers);
/* Prints the counts as JSON, and frees the run. */
void finish(struct run *run, int status);
