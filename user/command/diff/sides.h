/* The options that give one side of a comparison its own span or filter. */
#pragma once

#include "command/input/filter.h"

#define SIDE_OPTIONS_MAX 16

/* Each of `span_options` and `filter_options`, with a prefix. They parse into `own`. */
struct side_options {
	struct input_filter own;
	struct cli_option options[SIDE_OPTIONS_MAX + 1];
	char names[SIDE_OPTIONS_MAX][32], helps[SIDE_OPTIONS_MAX][64];
	char *name; /* of the side's sources, with what its own options select; may be NULL */
};

/* `word` is "before" or "after". */
void side_options_init(struct side_options *side, const char *word);
void side_options_deinit(struct side_options *side);

/* Tells two sides with the same sources apart. It is valid for as long as its arguments. */
const char *side_options_name(struct side_options *side, const char *sources);
