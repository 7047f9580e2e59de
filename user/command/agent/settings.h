/* Loads the agent's settings, from its file and then from its flags. A reload makes a new set. */
#pragma once

#include "command/agent/access.h"
#include "command/agent/push/push.h"
#include "command/trigger/trigger.h"

struct saving_settings {
	const char *directory;
	const char *ending; /* of the files' names, which chooses the format */
	uint64_t limit;
	uint64_t before_ns, after_ns; /* what a snapshot holds around its trigger */
	uint64_t gap_ns;
	uint64_t history_limit; /* 0 for no history */
	uint64_t window_ns;
};

struct agent_settings {
	_Atomic unsigned int owners; /* a collector may outlast the settings that made it */
	const char *path;	     /* of the file, or NULL */
	bool check_only;
	struct session_settings sampling;
	struct triggers triggers;
	struct access access;
	struct saving_settings saving;
	struct push_settings push;
	uint64_t push_interval_ns;

	char *text;			/* of the file; values point into it */
	struct writer collecting_lines; /* the file's lines that configure the collector */
};

/*
 * Leaves `argv` as it is. Prints what is wrong, or the help, and then returns NULL with the exit
 * status in `*status`.
 */
struct agent_settings *agent_settings_load(int argc, char **argv, int *status);
/* NULL is allowed. */
void agent_settings_release(struct agent_settings *settings);

/* Whether both settings configure the collector in the same way. */
bool agent_settings_collect_alike(const struct agent_settings *a, const struct agent_settings *b);

/* Cuts `line` up in place. `*name` is NULL for an empty line, and `*value` for a name alone. */
int settings_line_split(char *line, char **name, char **value, struct bd_error *error);
/*
 * Stores `value`, which is kept and not copied. For an option that takes none it is NULL, empty,
 * or a word such as "true", "No" or "OFF". Returns the index of the option's group, or a negative
 * errno.
 */
int named_option_set(const struct option_group *groups, const char *name, const char *value,
		     struct bd_error *error);
