/* The options that give one side of a comparison its own span or filter. */
#pragma once

#include "analysis/diff.h"
#include "command/input/filter.h"

#define SIDE_OPTIONS_MAX 16
/* How much two like runs are taken to differ, as a standard deviation. */
#define RUN_VARIATION_PERCENT 3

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

/* Sets the events in `options` to the first that both sides have. False if there is none. */
bool sides_choose_event(const struct bd_profile *before, const struct bd_profile *after,
			struct diff_options *options);
