/* The name of a function's entry, which may lie several references away. */
#pragma once

#include "symbol/dwarf/unit.h"
#include "symbol/tables/answer.h"

/* Appends the name, with no terminator, and says how it is spelled. False if there is none. */
bool entry_name(struct unit *unit, uint64_t offset, struct writer *out, enum spelling *spelling);
/* Its mangled name, or else its bare one, as the file has it. NULL if there is none. */
const char *entry_own_name(struct unit *unit, uint64_t offset);
