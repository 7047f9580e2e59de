/* Prints the summary at the end of `record`: what was lost or cut, and the hottest functions. */
#pragma once

#include "command/record/flight.h"

/* `window` is NULL without --last. */
void summary_print(const struct session *session, const struct bd_stats *stats,
		   const struct bd_profile *profile, const struct window_report *window);
/* Where the outputs went, and what to do with them. */
void summary_print_outputs(const struct outputs *outputs);
