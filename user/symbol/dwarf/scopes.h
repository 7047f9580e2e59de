/* A unit's functions, the calls inlined into them, and the namespaces and classes around them. */
#pragma once

#include "symbol/dwarf/lines.h"

struct dwarf_scope {
	uint32_t entry, end; /* offsets in the unit: of its entry, and past its children */
	uint32_t parent;     /* 1 + an index, or 0 */
	uint32_t next;	     /* the index past its descendants */
	uint32_t first_range, range_count;
	struct position call; /* of an inlined call */
	uint32_t depth;	      /* among all entries */
	bool inlined;
};

/* Reads the unit's entries if need be. False if they are damaged. */
bool unit_load_scopes(struct dwarf_unit *unit);
void scope_tree_destroy(struct scope_tree *tree);

/* These follow unit_load_scopes(). */

/* Fills `chain` with the function at `address`, then the calls inlined there. Returns the count. */
size_t unit_find_scopes(struct dwarf_unit *unit, uint64_t address, const struct dwarf_scope **chain,
			size_t capacity);
/* The innermost scope that holds the entry at `offset`, or NULL. */
const struct dwarf_scope *unit_scope_around(struct dwarf_unit *unit, uint64_t offset);
