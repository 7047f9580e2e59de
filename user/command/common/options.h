/*
 * Command lines. One table both parses a command's options and prints its help:
 *
 *	static const struct cli_option report_options[] = {
 *		{"tree", 0, NULL, "show the call tree", OPTION(flag, struct settings, tree)},
 *		{"from", 0, "T", "skip what came before T", OPTION(text, struct settings, from)},
 *		{0},
 *	};
 *	const struct option_group groups[] = {
 *		{"Views", report_options, &settings},
 *		{"Outputs", output_options, &outputs},
 *		{0},
 *	};
 *	const struct syntax syntax = {.command = "report", .usage = "FILE", .groups = groups};
 *
 *	if (!options_parse(&syntax, &argc, argv, &status))
 *		return status;
 */
#pragma once

#include "backdraft.h"
#include "base/vec.h"

/* Stores `text` in `field`. `text` is NULL for an option that takes no value. */
typedef int option_fn(const char *text, void *field, struct bd_error *error);

struct cli_option {
	const char *name;  /* without its dashes; NULL ends a table */
	char letter;	   /* or 0 */
	const char *value; /* the help's word for the value; NULL if it takes none */
	const char *help;
	option_fn *store;
	size_t offset; /* of the field, in the group's `settings` */
};

/* The last two members. A command's own kind is an option_fn named option_KIND. */
#define OPTION(kind, type, member) option_##kind, offsetof(type, member)

struct text_list {
	VEC(const char *) texts; /* `items` is NULL, or ends with a NULL past `count` */
};

option_fn option_flag;	    /* bool */
option_fn option_text;	    /* const char *, not empty */
option_fn option_text_list; /* struct text_list, for an option that may be repeated */
option_fn option_count;	    /* uint32_t, above 0 */
option_fn option_duration;  /* uint64_t nanoseconds, above 0 */
option_fn option_size;	    /* uint64_t bytes, above 0 */
option_fn option_directory; /* const char *, a directory that exists */
option_fn option_pids;	    /* struct pid_list, from PID[,PID]..., and may be repeated */

/*
 * As option_text(), but refuses a second value. A later value otherwise replaces an earlier one,
 * which suits a setting. This is for an option whose second use would be meant as "that one too".
 */
option_fn option_single_text;

struct pid_list {
	VEC(int) pids; /* `items` is NULL, or ends with a 0 past `count` */
};

struct option_group {
	const char *title; /* NULL continues the group before */
	const struct cli_option *options;
	void *settings;
};

struct syntax {
	const char *command;
	const char *usage;		   /* what follows the command's name */
	const char *about;		   /* a paragraph, which the help wraps */
	const char *examples;		   /* lines, printed as they are; may be NULL */
	const struct option_group *groups; /* ends with a zeroed one; may be NULL */
	bool runs_command;		   /* the first operand ends the options */
};

/*
 * Stores the options, and leaves just the operands in `argv`, from index 0 to a NULL at `*argc`.
 * After --help or a usage error it returns false, and the command should end with `*status`.
 * Options are never abbreviated, so a new one cannot break a script.
 */
bool options_parse(const struct syntax *syntax, int *argc, char **argv, int *status);
