/* The profile that `report` or `diff` works on: read from a file, filtered, and named. */
#pragma once

#include "command/common/debug_files.h"
#include "command/input/time.h"
#include "profile/profile.h"

/* Parse `selection_options` into a zeroed one. */
struct selection {
	struct moment from, to;
	struct bd_filter
		filter; /* selection_filter() adds the times, which depend on the profile */
};

extern const struct cli_option selection_options[];

void selection_deinit(struct selection *selection);

/* Whether any filter was given. */
bool selection_is_given(const struct selection *selection);
/* The result points into `selection`. Its times are worked out for a profile with `info`. */
struct bd_filter selection_filter(const struct selection *selection,
				  const struct profile_info *info);

struct input {
	const char *name;
	struct bd_profile *profile;
	struct profile_info whole; /* before filtering; its strings are not valid */
	size_t all_samples;
	bool filtered;
};

/* "-" is standard input. Prints what is wrong, and returns an exit status. */
int input_load(struct input *input, const char *path, const struct selection *selection,
	       const struct debug_files *debug);
void input_deinit(struct input *input);

/* Fails with a message that says which part of `selection` matches nothing, and what would. */
int selection_explain(const struct selection *selection, const struct bd_filter *filter,
		      const struct input *input, struct bd_error *error);
