/* Public structs that begin with their size, as callers of any release pass them. */
#pragma once

#include <stddef.h>

#include "backdraft.h"

/* Copies in; what the caller's struct lacks is zero. Fails if it sets a field unknown here. */
int sized_read(void *ours, size_t our_size, const void *theirs, struct bd_error *error);
/* Copies out as much as the caller's struct holds. */
int sized_write(void *theirs, const void *ours, size_t our_size);
