/* The address range of each module, as pprof wants it: around every frame, at link time. */
#pragma once

#include "analysis/totals.h"

struct pprof_mapping {
	uint64_t start, limit, file_offset;
	uint64_t samples; /* whose outermost program this is */
	uint32_t module;
	bool has_lines;
};

/* Whether it is a file, and by its name no shared library. */
bool module_is_program(const struct bd_profile *profile, uint32_t module);

/*
 * The busiest program comes first, since pprof takes that one for the subject of the profile. The
 * list ends with module 0, and the caller frees it. NULL without memory.
 */
struct pprof_mapping *pprof_mappings(const struct bd_profile *profile, const total_list *totals);
