/* The files, histories and agents that a command's operands stand for, and their merge. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "command/input/filter.h"
#include "profile/merger.h"

enum source_kind {
	SOURCE_FILE, /* also "-" */
	SOURCE_HISTORY,
	SOURCE_AGENT,
	SOURCE_REPEATED, /* the same file or history as an earlier source */
};

struct input_source {
	enum source_kind kind;
	char *path;
	bool was_found;		 /* in a directory, and not named by the user */
	struct bd_profile *kept; /* of a pipe, which cannot be read twice */
	dev_t device;
	ino_t inode;
};

/* A zeroed one is empty. */
struct input_sources {
	VEC(struct input_source) list;
	char *name;		/* of them all, for messages */
	const char *token_file; /* for agents; may be NULL */
};

void input_sources_deinit(struct input_sources *sources);

/* `count` is at least 1. A directory without recordings is an error. */
int input_sources_find(struct input_sources *sources, char *const *operands, size_t count,
		       struct bd_error *error);

/* Reads one file as it is. "-" is standard input. */
int input_read_file(const char *path, const struct logger *log, struct bd_profile **profile,
		    struct bd_error *error);

/* From the oldest to the newest time in the files and histories, on the wall clock. */
int input_sources_extent(struct input_sources *sources, struct profile_info *extent,
			 struct bd_error *error);

/*
 * Adds what passes the filters. `filter` is `selection` with its times since 1970; an agent works
 * those out for itself. It may fail as history_walk().
 */
int input_sources_merge(struct input_sources *sources, const struct input_filter *selection,
			const struct bd_filter *filter, struct profile_merger *merger,
			struct bd_error *error);
