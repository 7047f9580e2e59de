/* Reads a span of a history, while an agent may be writing and merging its files. */
#pragma once

#include "command/history/files.h"
#include "profile/merger.h"

/* How often a reading that fails with -ESTALE is worth beginning again. */
#define HISTORY_READ_TRIES 8

struct history_reader {
	int directory;
	const struct logger *log;      /* is told of damaged files; may be NULL */
	const _Atomic bool *abandoned; /* once set, reading fails with -ECANCELED; may be NULL */
};

/* Returns 0, -ENOENT if the file has gone, or another negative errno, which ends the walk. */
typedef int history_visit_fn(const struct history_reader *reader, const struct history_file *file,
			     void *context, struct bd_error *error);

/*
 * Visits the files that overlap a span of the wall clock, oldest first. 0 is no bound. Fails with
 * -ESTALE if a file that it has visited was merged with one that it has not.
 */
int history_walk(const struct history_reader *reader, uint64_t from, uint64_t to,
		 history_visit_fn *visit, void *context, struct bd_error *error);

/* Adds what passes `filter`, as merger_add_filtered() does. It may fail as history_walk(). */
int history_read(const struct history_reader *reader, const struct bd_filter *filter,
		 struct profile_merger *merger, struct bd_error *error);

/* Widens `start` and `end`, which are 0 at first, to the oldest and the newest time it holds. */
void history_extent(int directory, uint64_t *start, uint64_t *end);
