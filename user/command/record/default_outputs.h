/* Sets up the files that `record` writes without -o, and keeps those of the previous run. */
#pragma once

#include "command/common/outputs.h"

/* Adds them to an empty list, and does outputs_check(). Returns an exit status. */
int default_outputs_check(struct outputs *outputs, bool quiet);
