/* The addresses that each of a profile's modules covers, and which modules are programs. */
#pragma once

#include "analysis/totals.h"

/* Link-time addresses, around the module's executable segment and all of its frames. */
struct module_range {
	uint64_t start, limit, file_offset;
	uint64_t samples; /* with this as their outermost program; see module_ranges_sort() */
	uint32_t module;
	bool has_lines;
};

/* Whether it is a file, and by its name no shared library. */
bool module_is_program(const struct bd_profile *profile, uint32_t module);

/* An array by module, which the caller frees. NULL without memory. */
struct module_range *module_ranges(const struct bd_profile *profile);
/* Puts the program with the most samples first, and module 0 last. */
void module_ranges_sort(const struct bd_profile *profile, const total_list *totals,
			struct module_range *ranges);
