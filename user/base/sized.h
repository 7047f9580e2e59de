/*
 * Copies the public structs that begin with their size, so that a caller may have been compiled
 * against an older or a newer backdraft.h.
 */
#pragma once

#include <stddef.h>

#include "backdraft.h"

/* Fields that the caller's struct lacks become zero. Fails if it sets a field unknown to us. */
int sized_read(void *ours, size_t our_size, const void *theirs, struct bd_error *error);
/* Copies out as much as the caller's struct holds. */
int sized_write(void *theirs, const void *ours, size_t our_size);
