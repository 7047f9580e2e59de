/* --stats: the ledger and the profile's quality as JSON, for scripts. */
#pragma once

#include "cli/output_file.h"

int run_stats_save(struct output_file *file, const struct bd_stats *stats,
		   const struct bd_profile *profile, struct bd_error *error);
