/* Opens a file by its device and its path within that file system, through any of our mounts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * An O_PATH descriptor, or a negative errno. The lookup follows no link and crosses no mount, so
 * it stays on that file system. If `fs_path` is empty, `path` is used: a path from our root, which
 * must lead through a mount of that file system.
 */
int mounts_resolve(uint64_t device, const char *fs_path, const char *path);

/*
 * Whether holding `fd` open might make someone's `umount` fail. It cannot if `fd` is on the mount
 * of our own root or programs, or on that of `root`. `root` is a container's root directory that is
 * held anyway, or negative.
 */
bool mounts_pinned_by(int fd, int root);
