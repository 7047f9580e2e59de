/* The options that select or change stacks by their functions, for `report` and `diff`. */
#pragma once

#include "command/input/input.h"

#define STACK_FILTER_INPUTS_MAX 2

/* Parse `stack_filter_options` into a zeroed one. */
struct stack_filter {
	const char *const *focus, *const *hide;
	bool fold_kernel;
};

extern const struct cli_option stack_filter_options[];

void stack_filter_deinit(struct stack_filter *filter);

/*
 * Replaces the profiles of loaded inputs. A function has to be in only one of them. Prints what is
 * wrong, and returns an exit status.
 */
int stack_filter_apply(const struct stack_filter *filter, struct input *const *inputs,
		       size_t count);
