/* How the run of a recording went, found without keeping its samples in memory. */
#pragma once

#include <stdbool.h>

/* Whether the recording at `fd` was never finished, is empty, or is of a command that failed. */
bool recording_is_of_failed_run(int fd);
