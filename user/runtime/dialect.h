/*
 * What differs among the runtimes that write perf maps: the flags that they need, where they take
 * flags from, and how they spell names.
 */
#pragma once

#include <stdbool.h>

/* runtime/perf_map/dialect.h has these, and the functions that use a dialect. */
struct jit_name;
struct jit_owner;
struct logger;

/* Only `names_flags` is required. */
struct perf_map_dialect {
	const char *names_flags;     /* the flags that make it write a map */
	const char *names_otherwise; /* a remark on another way to get one */
	/* The flag that whole stacks need, the flag that undoes it, and what is lost without it. */
	const char *frames_flag, *frames_flag_undone, *frames_loss;
	/* The variables that it takes flags from, before its command line and after it. */
	const char *variables_before[2], *variable_after;
	/* The flag in one of `program`'s arguments; NULL if the runtime's own have ended there. */
	const char *(*flag_in)(const char *program, const char *previous, const char *argument);

	/* Changes `name` only if `raw` is spelt in this dialect, and returns whether it is. */
	bool (*parse_name)(struct jit_name *name, const char *raw);
	bool names_are_distinctive; /* so they are recognised in any program that embeds it */
	bool writes_snapshots;	    /* it lists all its code anew each time */
	/* Asks the process to write its map. It may block. False if it must not be asked again. */
	bool (*ask_for_map)(const struct jit_owner *owner, const struct logger *log);
};
