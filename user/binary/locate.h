/*
 * Opens the very file that a process has mapped, though it may be deleted, in a container, or
 * mapped by a process that is gone. Whatever is found must match the identity. Calls may block.
 */
#pragma once

#include <sys/stat.h>

#include "event/record.h"

struct file_clues {
	struct file_identity identity;
	const char *path, *fs_path; /* as in struct mapping_record */
	bool own_root;
	/* A thread that had it mapped there, not long ago. */
	uint32_t pid, tid;
	uint64_t start, end;
};

struct file_identity file_identity_of(const struct statx *status);
/* What is known of a file without asking its server. */
bool file_status(int fd, struct statx *status);
/* `wall_time` is in nanoseconds since 1970. */
bool file_changed_since(const struct statx *status, uint64_t wall_time);

/* A descriptor for reading, or a negative errno: -ESTALE if only other contents were found. */
int locate_file(const struct file_clues *clues);
/* The thread's root directory, as an O_PATH descriptor, or a negative errno. */
int locate_root(const struct file_clues *clues);
/* Whether an open file has not been written to since it had this identity. */
bool file_is_unchanged(int fd, const struct file_identity *identity);
