/* The directory of automatic snapshots, which is kept within a size. */
#pragma once

#include <limits.h>

#include "backdraft.h"
#include "base/vec.h"

struct snapshot_file {
	char path[PATH_MAX];
	uint64_t size;
	unsigned int removed; /* older snapshots that made room */
};

/* A file in the directory, as its name describes it. The texts are clean. */
struct saved_snapshot {
	char name[NAME_MAX + 1], word[32];
	uint64_t wall, size;
};

typedef VEC(struct saved_snapshot) saved_snapshot_list;

/* Adds the snapshots that it can find, oldest first. */
void snapshot_dir_list(const char *directory, saved_snapshot_list *snapshots);

/* Names sort by `wall`, and `word` tells the cause. */
int snapshot_file_name(struct snapshot_file *file, const char *directory, uint64_t wall,
		       const char *word, const char *ending, struct bd_error *error);

/* Makes the directory if it is missing, and checks that it can be written. */
int snapshot_dir_check(const char *directory, struct bd_error *error);

/* Whether it takes CAP_CHOWN to give a file the directory's group. */
bool snapshot_dir_has_other_group(const char *directory);

/* Writes the whole file or nothing. Only files named as above are counted and removed. */
int snapshot_file_save(struct snapshot_file *file, const struct bd_profile *profile,
		       const char *title, uint64_t limit, struct bd_error *error);
