/*
 * Writes a history, and keeps it within its limit. Any call may block on the disk, and none keeps
 * the next from trying again.
 */
#pragma once

#include "command/history/open_file.h"

/* What a store has done to older files. Each figure but `bytes` only grows. */
struct history_upkeep {
	uint64_t bytes;		  /* of all files now */
	uint64_t merges;	  /* of files into one with a longer step */
	uint64_t failures;	  /* to merge or remove */
	uint64_t expired_samples; /* in the oldest files, which were removed for room */
	uint64_t damaged_files;	  /* removed, because none of their samples could be read */
};

struct history_store {
	uint64_t limit; /* may be changed between calls */
	const struct logger *log;
	struct history_folder folder;
	struct open_file open;
	struct history_upkeep upkeep;
	uint64_t next_number;
	uint64_t closed_bytes, most_bytes;
	uint64_t most_added;	/* by one slice */
	uint64_t taken_over_at; /* the end of what was there when the lock was taken */
	uint64_t resting_until; /* after a failure to make room */
};

/* `directory` is that of the snapshots. This touches no file. Returns 0 or -ENOMEM. */
int history_store_init(struct history_store *store, const char *directory, uint64_t limit,
		       const struct logger *log);
/* Leaves an open file unfinished. */
void history_store_deinit(struct history_store *store);

/*
 * Writes all of a slice (see slice.h), or none. Fails with -EWOULDBLOCK while another agent keeps
 * its history here.
 */
int history_store_append(struct history_store *store, const struct bd_profile *slice,
			 struct bd_error *error);
/* Merges and removes older files while the history is near its limit, but not past `deadline`. */
void history_store_make_room(struct history_store *store, uint64_t deadline);
/* Finishes the open file, and gives up the lock. */
void history_store_close(struct history_store *store);
