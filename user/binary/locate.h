/*
 * Opens the exact file that a process has mapped, even if the file is deleted or in a container, or
 * the process is gone. Whatever is found must match the file's identity. Calls may block.
 */
#pragma once

#include <sys/stat.h>

#include "event/record.h"

/* No linker leaves more than this between two segments. */
#define SEGMENT_GAP_MAX (4 << 20)

struct file_locator {
	struct file_identity identity;
	const char *path, *fs_path; /* as in struct mapping_record */
	bool own_root;
	/* A thread that recently had the file mapped, and the range of that mapping. */
	uint32_t pid, tid;
	uint64_t start, end, offset;
	/* When it was last known to be mapped, on the collector's clock; or 0. */
	uint64_t mapped_at;
	/* The contents' fingerprint, if they were read before. The caller must then check it. */
	uint64_t fingerprint;
};

/* For the file of a RECORD_MAPPING. It borrows the record's paths. */
struct file_locator file_locator_of(const struct record *record);
/* Makes a deep copy, which a job can keep. Release the copy even if this fails. */
bool file_locator_copy(struct file_locator *copy, struct file_locator locator);
void file_locator_release(struct file_locator *copy);

struct file_identity file_identity_of(const struct statx *status);
/* statx() from the kernel's caches, without asking a file server. */
bool file_status(int fd, struct statx *status);
/* `wall_time` is in nanoseconds since 1970. */
bool file_changed_since(const struct statx *status, uint64_t wall_time);

/* Whether a file has an identity's inode number, size and time of modification. */
bool file_looks_like(const struct statx *status, const struct file_identity *identity);
/* Whether the file's ctime shows no change, not even of metadata, since it had this identity. */
bool file_is_untouched(const struct statx *status, const struct file_identity *wanted);
bool file_is_on_overlay(int fd);

/* A descriptor for reading, or a negative errno: -ESTALE if only other contents were found. */
int locate_file(const struct file_locator *locator);
/*
 * Like locate_file(), and also completes `locator->identity`. If only the ctime has changed and the
 * locator has a fingerprint, the identity is kept, and the caller compares fingerprints.
 */
int locate_and_identify(struct file_locator *locator);
/*
 * Copies a file that root may not read (as on FUSE) in a child that runs as the process's user.
 * Returns the copy's descriptor, or a negative errno: -EFBIG if the file is larger than `room`.
 */
int copy_as_owner(const struct file_locator *locator, size_t room);
/* The thread's root directory, as an O_PATH descriptor, or a negative errno. */
int locate_root(const struct file_locator *locator);
/* The thread's memory, for reading, or a negative errno. */
int locate_memory(const struct file_locator *locator);
