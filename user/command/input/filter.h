/* The filters of `report` and `diff`, which the agent's routes take too. */
#pragma once

#include "command/input/time.h"

/* Parse `span_options` and `filter_options` into a zeroed one. */
struct input_filter {
	struct moment from, to;
	struct bd_filter filter; /* without its times, which depend on the profile */
};

extern const struct cli_option span_options[], filter_options[];

void input_filter_deinit(struct input_filter *selection);

/* Whether any filter was given. */
bool input_filter_is_given(const struct input_filter *selection);
/* The result points into `selection`. Its times are worked out for a profile with `info`. */
struct bd_filter input_filter_resolve(const struct input_filter *selection,
				      const struct profile_info *info);

/* Calls `visit` with the name and each value of every option that was given. */
void input_filter_spell(const struct input_filter *selection,
			void (*visit)(const char *name, const char *value, void *context),
			void *context);
/*
 * `own`, with each option that it lacks taken from `common`. The result points into both, and is
 * not to be freed.
 */
struct input_filter input_filter_complete(const struct input_filter *own,
					  const struct input_filter *common);
