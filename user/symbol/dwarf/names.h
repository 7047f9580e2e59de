/* The name of a function's entry, which may lie several references away. */
#pragma once

#include "symbol/answer.h"
#include "symbol/dwarf/unit.h"

/* Appends the name, with no terminator, and says how it is spelled. False if there is none. */
bool entry_name(struct unit *unit, uint64_t offset, struct writer *out, enum spelling *spelling);
