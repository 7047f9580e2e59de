/*
 * Loads the profile that `report` or `diff` works on: reads the file, applies the filters and adds
 * names from debug files. The agent's routes take the same filters.
 */
#pragma once

#include "command/common/debug_files.h"
#include "command/input/time.h"

/* Parse `filter_options` into a zeroed one. */
struct input_filter {
	struct moment from, to;
	struct bd_filter filter; /* without its times, which depend on the profile */
};

extern const struct cli_option filter_options[];

void input_filter_deinit(struct input_filter *selection);

/* Whether any filter was given. */
bool input_filter_is_given(const struct input_filter *selection);
/* The result points into `selection`. Its times are worked out for a profile with `info`. */
struct bd_filter input_filter_resolve(const struct input_filter *selection,
				      const struct profile_info *info);

struct input {
	const char *name;
	struct bd_profile *profile;
	struct profile_info whole; /* before filtering; its strings are not valid */
	size_t all_samples;
	bool filtered;
};

/* "-" is standard input. Prints what is wrong, and returns an exit status. */
int input_load(struct input *input, const char *path, const struct input_filter *selection,
	       const struct debug_files *debug);
void input_deinit(struct input *input);

/* Fails with a message that says which part of `selection` matches nothing, and what would. */
int input_filter_explain(const struct input_filter *selection, const struct bd_filter *filter,
			 const struct input *input, struct bd_error *error);
