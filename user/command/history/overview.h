/* Each container's CPU use over a long span, in a few points, from the summaries of many files. */
#pragma once

#include "base/writer.h"
#include "command/history/reader.h"

struct overview_cell {
	uint32_t container, point;
	double ns;
	double peak; /* in CPUs: the most in any one step of a summary */
};

struct overview {
	uint64_t from, to; /* since 1970; `from` is a multiple of `step` */
	uint64_t step;	   /* the length of a point */
	size_t points;
	struct usage all; /* has the containers and the coverage, but no rows */
	VEC(struct overview_cell) cells;
	VEC(size_t) newest_cells; /* by container, plus one */
};

/* It has at most `most_points`, which is at least 2, and they are a round length of time each. */
void overview_init(struct overview *overview, uint64_t from, uint64_t to, size_t most_points);
void overview_deinit(struct overview *overview);

/* It may fail as history_walk(). */
int overview_add_history(struct overview *overview, const struct history_reader *reader,
			 struct bd_error *error);
/* Adds the part of a snapshot that is newer than all that was added. Returns 0 or -ENOMEM. */
int overview_add_window(struct overview *overview, const struct bd_profile *window);

/* Writes the members of a JSON object, without its braces. Returns 0 or -ENOMEM. */
int overview_write(const struct overview *overview, struct writer *out);
/* Writes a time as seconds since 1970, or a length in seconds, to the millisecond. */
void overview_write_seconds(struct writer *out, const char *before, uint64_t ns);
