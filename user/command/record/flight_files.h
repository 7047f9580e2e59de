/* Writes the numbered files that SIGUSR2 asks for while `record --last` goes on. */
#pragma once

#include "base/writer.h"
#include "command/common/outputs.h"

/*
 * Writes each output, ready to be written again, and a copy of each file with the next `number`
 * that is free: profile.1.html. Lists the copies in `names`. Prints failures; returns a status.
 */
int flight_files_save(struct outputs *outputs, const struct bd_profile *profile,
		      unsigned int *number, struct writer *names);
