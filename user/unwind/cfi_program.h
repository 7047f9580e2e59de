/* Runs the instructions of a CIE and an FDE, which build the row for each address in turn. */
#pragma once

#include "unwind/cfi_section.h"
#include "unwind/rule.h"

/* False if they are damaged. The row's expressions point into `fde`. */
bool cfi_program_row(const struct fde *fde, uint64_t address, struct unwind_row *row);
