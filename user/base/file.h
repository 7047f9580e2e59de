/* Whole reads and writes, and opening paths that someone else controls. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

/* Everything here returns a negative errno on failure. */

/* openat(), with close-on-exec. */
int open_at(int directory, const char *path, int flags);
int write_all(int fd, const void *bytes, size_t size);
/* -ENODATA if the file ends first. */
int read_exactly_at(int fd, void *bytes, size_t size, uint64_t offset);

#define COPY_BUFFER_BYTES (64 << 10)
/* Makes only system calls. `buffer` has COPY_BUFFER_BYTES. */
int copy_range(int from, uint64_t offset, uint64_t size, int to, void *buffer);

/*
 * Reads to the end, into terminated memory that the caller frees. -EFBIG past `limit` bytes.
 * `size` may be NULL.
 */
int read_to_end(int fd, size_t limit, char **text, size_t *size);
int read_file_at(int directory, const char *path, size_t limit, char **text, size_t *size);
/* Reads once into `text`, and terminates it. It allocates nothing, so never gives -ENOMEM. */
int read_file_start(int directory, const char *path, char *text, size_t capacity);
/* The number that a file of /proc or /sys starts with, in decimal or after 0x; or `otherwise`. */
int64_t read_number_at(int directory, const char *path, int64_t otherwise);

/* The magic number of the file system that a descriptor is on, or 0. */
long file_system_of(int fd);

/* Returns an O_PATH descriptor. `resolve` holds the RESOLVE_ flags of openat2(). */
int resolve_at(int directory, const char *path, uint64_t resolve);
/*
 * An O_PATH descriptor for `path` as a process whose root is the directory `root` sees it: no
 * link and no ".." leads out. A negative `root` means our own.
 */
int resolve_in_root(int root, const char *path);
/* Reopens an O_PATH descriptor for reading. All but regular files give -EINVAL, unopened. */
int reopen_regular(int path_fd);
/* Does both of the above. It never blocks on a FIFO, opens a device or leaves the root. */
int open_regular_in_root(int root, const char *path);

typedef VEC(int) fd_list;

/* Closes the descriptors, and leaves the list empty. */
void fd_list_close(fd_list *fds);

/* fdopendir(), which takes `fd` over also on failure. A negative `fd` gives NULL. */
DIR *directory_from(int fd);

static inline void close_directory(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}

/* Whether `wanted` more descriptors can be opened. It checks for at most 128. */
bool has_spare_descriptors(size_t wanted);
