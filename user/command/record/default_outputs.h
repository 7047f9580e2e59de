/* The files that `record` writes without -o, and what becomes of those of the previous run. */
#pragma once

#include "command/common/outputs.h"

/* Adds them to an empty list, and does outputs_check(). Returns an exit status. */
int default_outputs_check(struct outputs *outputs, bool quiet);
