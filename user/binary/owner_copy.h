/*
 * Reads a mapped file that its user may read and root may not, as on a user's own FUSE mount. A
 * child process takes the user's ids and copies the file. It blocks.
 */
#pragma once

#include "binary/locate.h"

/* A descriptor for the copy, or a negative errno: -EFBIG if the file is larger than `room`. */
int copy_as_owner(const struct file_clues *clues, size_t room);
