/* How `backdraft diff` shows a comparison on standard output. */
#pragma once

#include "analysis/gate.h"
#include "command/input/input.h"

struct diff_result {
	struct input before, after;
	struct diff diff;
	/* The largest change in self first. Root levels are left out. */
	VEC(const struct diff_function *) functions;
	uint32_t limit;	       /* of the rows in each part of the table */
	double max_regression; /* in percent; negative if there is no gate */
	struct gate gate;
};

/* For qsort() over `functions`. */
int diff_compare_self(const void *left, const void *right);

void diff_print_table(struct diff_result *comparison);
/* Returns 0 or -ENOMEM. */
int diff_print_json(const struct diff_result *comparison);
