/*
 * The files of a history. Each is an ordinary recording, whose name says what it holds:
 *
 *	20260309T031200Z_20260309T041200Z_17-22_10s_node7.bdr
 *
 * These are its start, its end or "open", the numbers of the first and the last file that it was
 * made from, the step over which its samples are summed, and the host. Numbers give the order of
 * age, which a clock that is set back does not change.
 */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "profile/usage.h"

/* Within the directory of snapshots. */
#define HISTORY_FOLDER "history"

struct history_file {
	char name[NAME_MAX + 1];
	char host[65];
	uint64_t start, end; /* since 1970, widened to whole seconds; `end` is 0 while it is open */
	uint64_t first, last;
	uint64_t step;
	uint64_t bytes; /* on the disk */
};

typedef VEC(struct history_file) history_list;

/* Whether `name` is that of a history's file. It fills in all but `bytes`. */
bool history_file_parse(const char *name, struct history_file *file);
/* Makes `name` from the other members, which it rounds and cleans as the name has them. */
void history_file_name(struct history_file *file);
uint64_t history_bytes_on_disk(uint64_t size);

/*
 * Fills empty lists, oldest first. A file is `replaced` if another holds its samples too, as when
 * an agent was killed between making the one and removing the other. That list may be NULL.
 * Returns 0 or a negative errno.
 */
int history_list_files(int directory, history_list *files, history_list *replaced);

/* These two fail with -ENOENT if the file has gone, and with -EBADMSG if none of it is of use. */
int history_file_read(int directory, const struct history_file *file, const struct logger *log,
		      struct bd_profile **profile, struct bd_error *error);
/* Fills an empty `usage`. It reads the samples only if the file has no summary. */
int history_file_usage(int directory, const struct history_file *file, struct usage *usage);
