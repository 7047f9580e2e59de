/* What `record` says at its end: how far the profile can be trusted, and what stands out in it. */
#pragma once

#include "cli/outputs.h"
#include "cli/session.h"

void summary_print(const struct session *session, const struct bd_stats *stats,
		   const struct bd_profile *profile);
/* Where the outputs went, and what to do with them. */
void summary_print_outputs(const struct outputs *outputs);
