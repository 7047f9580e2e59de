/* Reaches a file by its place in its file system, through whichever of our mounts shows it. */
#pragma once

#include <stdint.h>

/*
 * An O_PATH descriptor, or a negative errno. The lookup follows no link and crosses no mount, so
 * it stays on that file system.
 */
int mounts_resolve(uint64_t device, const char *fs_path);
/* The same for a path from our root, which must lead through a mount of that file system. */
int mounts_resolve_ours(uint64_t device, const char *path);
