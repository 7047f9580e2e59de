/*
 * Parsing of command lines. One table both parses a command's options and prints its help. A row
 * names the field that gets the value, which is a field of the library's own struct wherever the
 * library has one, so that nothing needs to copy it afterwards:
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
 *	int status = options_parse(&syntax, &argc, argv) ?: check_settings(&settings);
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

/* Fills the last two members of a row. A command adds a kind by defining option_KIND(). */
#define OPTION(kind, type, member) option_##kind, offsetof(type, member)

option_fn option_flag;	    /* bool */
option_fn option_text;	    /* const char *, not empty */
option_fn option_count;	    /* uint32_t, above 0 */
option_fn option_duration;  /* uint64_t nanoseconds, above 0 */
option_fn option_size;	    /* uint64_t bytes, above 0 */
option_fn option_percent;   /* double, from "5", "0.5" or "5%" */
option_fn option_directory; /* const char *, a directory that exists */

/*
 * These two may be repeated. They build lists in the form that the library takes: NULL if the list
 * is empty, and otherwise an array that ends with a NULL or a 0. Free it with option_list_free().
 */
option_fn option_text_list; /* const char *const * */
option_fn option_pids;	    /* const int *, from PID[,PID]... */

size_t option_list_count(const void *list);
void option_list_free(const void *list);

/* `item` is a name to declare. NOLINTBEGIN(bugprone-macro-parentheses) */
#define option_list_for_each(item, list) for (typeof(*(list)) *item = (list); item && *item; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/*
 * For the option_fn of an enum: stores the index of `text` among `names`, which end with NULL. A
 * message lists the names in the words of `choices`.
 */
int option_choose(const char *text, void *field, const char *const *names, const char *choices,
		  struct bd_error *error);

/*
 * Like option_text(), but refuses a second value. Normally a later value replaces an earlier one.
 * Use this where a user who gives two values would expect both of them to count.
 */
option_fn option_single_text;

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
	/* For a subcommand that runs a command: gets the operands. The first ends the options. */
	char ***command_line;
};

/*
 * Stores the options, and leaves just the operands in `argv`, from index 0 to a NULL at `*argc`.
 * Returns an exit status: STATUS_DONE after --help, and STATUS_USAGE after printing an error.
 * Options are never abbreviated, so a new one cannot break a script.
 */
int options_parse(const struct syntax *syntax, int *argc, char **argv);
void help_print(const struct syntax *syntax);
