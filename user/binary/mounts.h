/* Reaches a file by its place in its file system, through whichever of our mounts shows it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * An O_PATH descriptor, or a negative errno. The lookup follows no link and crosses no mount, so
 * it stays on that file system.
 */
int mounts_resolve(uint64_t device, const char *fs_path);
/* The same for a path from our root, which must lead through a mount of that file system. */
int mounts_resolve_ours(uint64_t device, const char *path);

/*
 * Whether holding this descriptor might make someone's `umount` fail. It cannot where the mount is
 * that of our own root or programs. Nor where it is that of `root`, a container's root directory
 * that is held anyway; this may be negative.
 */
bool mounts_pinned_by(int fd, int root);
