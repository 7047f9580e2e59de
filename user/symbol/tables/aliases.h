/*
 * Several symbols at one address are either names for one function, or functions with the same code
 * that a compiler or a linker has folded. Debug information describes just one of those, and its
 * lines and inlined calls are true only under that one's name.
 */
#pragma once

#include "symbol/tables/function_table.h"

struct linker_names {
	const char *best; /* NULL if no symbol covers the address */
	const struct function_symbol *aliases;
	size_t alias_count;
};

/*
 * The symbol to show for the function that debug information calls `described`. NULL if none is
 * known to be its own, so that the description itself must name it.
 */
const char *alias_for(const struct linker_names *names, const char *described);
