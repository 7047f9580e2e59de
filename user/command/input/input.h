/*
 * Loads the profile that `report` or `diff` works on: reads and merges the sources, applies the
 * filters and adds names from debug files.
 */
#pragma once

#include "command/common/debug_files.h"
#include "command/common/outputs.h"
#include "command/input/sources.h"

struct input {
	struct input_sources sources;
	const char *name;
	struct bd_profile *profile;
	/* Of one file before filtering, or else of `profile`. Its strings are not valid. */
	struct profile_info whole;
	uint64_t all_samples; /* in the files that were read; 0 if an agent did the filtering */
	bool wants_spikes;    /* set before loading; only a merge then fills `spikes` */
	struct spikes spikes;
	bool filtered;
	bool is_merged; /* its start may move or mean little, so times are best shown as the clock's
			 */
};

extern const struct cli_option agent_options[]; /* parsed into a `const char *` token file */

/*
 * These two print what is wrong, and return an exit status. The first finds the sources, and
 * refuses outputs of `command` that would replace one. "-" is standard input.
 */
int input_find(struct input *input, char *const *operands, size_t count,
	       const struct outputs *outputs, const char *command);
int input_load(struct input *input, const struct input_filter *selection,
	       const struct debug_files *debug);
/* For an output that has no header to say it: notes that the span is only partly covered. */
void input_note_coverage(const struct input *input);
void input_deinit(struct input *input);

/* Fails with a message that says which part of `selection` matches nothing, and what would. */
int input_filter_explain(const struct input_filter *selection, const struct bd_filter *filter,
			 const struct input *input, struct bd_error *error);
