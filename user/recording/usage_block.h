/* The block that sums up a recording. It lies near the end, and can be read without the rest. */
#pragma once

#include "profile/usage.h"
#include "recording/table.h"

/* Fills an empty table with as many rows as `usage` has. */
void usage_block_put(struct table_writer *table, const struct usage *usage);

/* Fills an empty `usage` from a regular file. Returns -ENODATA if it has no sound block. */
int usage_block_read(int fd, struct usage *usage);
