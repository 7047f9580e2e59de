/*
 * The call paths that weigh most, with their source lines. A path runs outwards through the
 * program's own functions, so time in the kernel, the C library or a runtime counts for the line
 * that called them. A stack with none of its own functions uses the nearest thing that it has.
 */
#pragma once

#include "analysis/breakdown.h"

#define HOT_PATH_STEPS 32

/* A line of a function. `file` and `line` are 0 if unknown. */
struct hot_site {
	frame_name_id name;
	string_id file;
	uint32_t line;
};

struct hot_step {
	struct hot_site site;
	uint64_t weight; /* of the samples that share the path up to here */
};

struct hot_path {
	/* The first is the innermost function, at its hottest line. Each next one called it most.
	 */
	struct hot_step steps[HOT_PATH_STEPS];
	size_t count;
	uint64_t line_weight; /* the part of the first step's weight that is on its line */
	frame_name_id leaf;   /* the function that has most of the first step's weight as its own */
	uint64_t leaf_weight;
};

/* Fills in the heaviest paths, one for each innermost function. Returns how many, or -ENOMEM. */
int hot_paths_find(const struct breakdown *breakdown, struct hot_path *paths, size_t capacity);
