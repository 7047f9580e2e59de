/* The parts of `backdraft record` that write its files and its summary. */
#pragma once

#include "command/record/flight.h"

/* Adds the default outputs to an empty list, and does outputs_check(). Returns an exit status. */
int default_outputs_check(struct outputs *outputs, bool quiet);
/*
 * Writes each output, ready to be written again, and a copy of each file with the next `number`
 * that is free: profile.1.html. Lists the copies in `names`. Prints failures; returns a status.
 */
int flight_files_save(struct outputs *outputs, const struct bd_profile *profile,
		      unsigned int *number, struct writer *names);

/* For these two, `window` is NULL without --last. */
int run_stats_save(struct output_file *file, const struct bd_stats *stats,
		   const struct bd_profile *profile, const struct window_report *window,
		   struct bd_error *error);
void summary_print(const struct session *session, const struct bd_stats *stats,
		   const struct bd_profile *profile, const struct window_report *window);
/* Where the outputs went, and what to do with them. */
void summary_print_outputs(const struct outputs *outputs);
