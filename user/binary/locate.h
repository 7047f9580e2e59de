/*
 * Opens the very file that a process has mapped, though it may be deleted, in a container, or
 * mapped by a process that is gone. Whatever is found must match the identity. Calls may block.
 */
#pragma once

#include <sys/stat.h>

#include "event/record.h"

/* No linker leaves more than this between two segments. */
#define SEGMENT_GAP_MAX (4 << 20)

struct file_clues {
	struct file_identity identity;
	const char *path, *fs_path; /* as in struct mapping_record */
	bool own_root;
	/* A thread that had it mapped there, not long ago. */
	uint32_t pid, tid;
	uint64_t start, end, offset;
	uint64_t mapped_at; /* the latest time that this is known of, on the collector's clock; or 0
			     */
	/* Of the contents, if they have been read before. The caller must then check it. */
	uint64_t fingerprint;
};

struct file_identity file_identity_of(const struct statx *status);
/* What is known of a file without asking its server. */
bool file_status(int fd, struct statx *status);
/* `wall_time` is in nanoseconds since 1970. */
bool file_changed_since(const struct statx *status, uint64_t wall_time);

/* Whether a file has an identity's inode number, size and time of modification. */
bool file_looks_like(const struct statx *status, const struct file_identity *identity);
/* Whether not even its status has changed since it had this identity. */
bool file_is_untouched(const struct statx *status, const struct file_identity *wanted);
bool file_is_on_overlay(int fd);

/* A descriptor for reading, or a negative errno: -ESTALE if only other contents were found. */
int locate_file(const struct file_clues *clues);
/* The same. It makes the identity whole, and up to date unless a fingerprint is to decide. */
int locate_and_identify(struct file_clues *clues);
/* The thread's root directory, as an O_PATH descriptor, or a negative errno. */
int locate_root(const struct file_clues *clues);
/* The thread's memory, for reading, or a negative errno. */
int locate_memory(const struct file_clues *clues);
