/* Finds a function's name, following DW_AT_abstract_origin and DW_AT_specification. */
#pragma once

#include "symbol/dwarf/unit.h"
#include "symbol/tables/inline_chain.h"

/* Appends the name, with no terminator, and sets its style. False if there is none. */
bool entry_name(struct dwarf_unit *unit, uint64_t offset, struct writer *out,
		enum name_style *style);
/* Its mangled name, or else its bare one, as the file has it. NULL if there is none. */
const char *entry_own_name(struct dwarf_unit *unit, uint64_t offset);
