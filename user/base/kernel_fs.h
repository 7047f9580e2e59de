/*
 * Files of the kernel's own file systems, wherever those are mounted. A container has no tracefs
 * or securityfs, and may have parts of /proc and /sys masked, but often has the host's elsewhere.
 */
#pragma once

#include <stddef.h>

/*
 * `path` is the usual path under /proc or /sys, of a file that is the same in every namespace. If
 * no mount of the real file system has it, these open whatever is at `path`. They fail with a
 * negative errno.
 */
int kernel_fs_open(const char *path, int flags);
/* As read_file_at(). */
int kernel_fs_read(const char *path, size_t limit, char **text, size_t *size);
