/* Writes the file of --stats: the ledger and the profile's quality, as JSON for scripts. */
#pragma once

#include "command/record/flight.h"

/* `window` is NULL without --last. */
int run_stats_save(struct output_file *file, const struct bd_stats *stats,
		   const struct bd_profile *profile, const struct window_report *window,
		   struct bd_error *error);
