/* Names for the vDSO's internal code. Many kernels export functions that are a single jump. */
#pragma once

#include "symbol/tables/function_table.h"

/* The one exported function that is no more than a jump to the code around `address`, or NULL. */
const struct function_symbol *vdso_find_entry(const struct function_table *table,
					      struct elf_file *binary, uint64_t address);
