/* A unit's functions, the calls inlined into them, and the namespaces and classes around them. */
#pragma once

#include "symbol/dwarf/lines.h"
#include "symbol/tables/inline_chain.h"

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

/* names.c */

/* Appends an entry's name, with no terminator, and sets its style. False if there is none. */
bool entry_name(struct dwarf_unit *unit, uint64_t offset, struct writer *out,
		enum name_style *style);
/* Its mangled name, or else its bare one, as the file has it. NULL if there is none. */
const char *entry_own_name(struct dwarf_unit *unit, uint64_t offset);
