/*
 * The outputs of a command that writes a profile: -o, --format, --title, --group-by, --no-inline.
 * Call outputs_check() before the work, and outputs_write() after it.
 */
#pragma once

#include "command/common/options.h"
#include "command/common/output_file.h"

struct output {
	const char *path;
	const char *format;
	struct output_file file;
	bool streamed; /* written by the command itself, so outputs_write() passes over it */
	bool written;
};

struct outputs {
	VEC(struct output) list;
	struct bd_write_options write; /* `format` is --format, or NULL */
	char *group_labels;	       /* owns those of `write` */
};

extern const struct cli_option output_options[]; /* parsed into `struct outputs` */
/* --group-by. Its field is a `struct outputs`. */
option_fn option_groups;

void outputs_deinit(struct outputs *outputs);

/* What -o does. `path` is kept, not copied. */
int outputs_add(struct outputs *outputs, const char *path, struct bd_error *error);

/*
 * Chooses each format, and checks that each file can be written. Prints what is wrong, as an
 * error of `command`, and returns an exit status.
 */
int outputs_check(struct outputs *outputs, const char *command);

/*
 * Refuses an output that is one of `inputs`, which end with NULL. Prints that as an error of
 * `command`, and returns an exit status.
 */
int outputs_protect_inputs(const struct outputs *outputs, char *const *inputs, const char *command);
/* The same for a profiled program's standard input and arguments. `path` and `argv` may be NULL. */
int output_protect_program(const char *path, char *const *argv, const char *command);

/* After outputs_check(): whether it is in backdraft's own format. */
bool output_is_recording(const struct output *output);

/* Tries every output, prints each failure, and returns an exit status. */
int outputs_write(struct outputs *outputs, const struct bd_profile *profile);
