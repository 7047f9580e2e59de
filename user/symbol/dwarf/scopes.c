#include "symbol/dwarf/scopes.h"

#include <dwarf.h>

struct scope_tree {
	VEC(struct dwarf_scope) scopes; /* in the order of their entries */
	VEC(struct pc_range) ranges;	/* of inlined calls */
	span_index functions;		/* each item is a scope's index */
	bool damaged;
};

struct scope_walk {
	struct dwarf_unit *unit;
	struct scope_tree *tree;
	uint32_t open; /* 1 + the index of the innermost scope that has not ended, or 0 */
	uint32_t depth;
};

static bool is_scope(const struct dwarf_entry *entry)
{
	switch (entry->tag) {
	case DW_TAG_inlined_subroutine:
		return true;
	case DW_TAG_subprogram:
		return !entry->fields[FIELD_DECLARATION].form;
	case DW_TAG_namespace:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		return entry->has_children;
	default:
		return false;
	}
}

static bool add_range(void *context, struct pc_range range)
{
	struct scope_walk *walk = context;
	struct dwarf_scope *scope = &walk->tree->scopes.items[walk->open - 1];
	struct budget *budget = walk->unit->file->budget;

	if (!scope->inlined)
		return spans_add(&walk->tree->functions, budget, range, walk->open - 1);
	scope->range_count++;
	return budget_push(budget, &walk->tree->ranges, range);
}

static bool open_scope(struct scope_walk *walk, const struct dwarf_entry *entry, uint32_t offset)
{
	struct dwarf_scope scope = {
		.entry = offset,
		.parent = walk->open,
		.first_range = walk->tree->ranges.count,
		.call = {entry->fields[FIELD_CALL_FILE].number,
			 entry->fields[FIELD_CALL_LINE].number},
		.depth = walk->depth,
		.inlined = entry->tag == DW_TAG_inlined_subroutine,
	};

	if (!budget_push(walk->unit->file->budget, &walk->tree->scopes, scope))
		return false;
	walk->open = walk->tree->scopes.count;
	return entry_ranges(walk->unit, entry, add_range, walk);
}

static void close_scopes(struct scope_walk *walk, uint32_t offset)
{
	while (walk->open && walk->tree->scopes.items[walk->open - 1].depth >= walk->depth) {
		struct dwarf_scope *scope = &walk->tree->scopes.items[walk->open - 1];

		scope->end = offset;
		scope->next = walk->tree->scopes.count;
		walk->open = scope->parent;
	}
}

static bool read_scopes(struct dwarf_unit *unit)
{
	struct cursor in = debug_section_view(&unit->file->info, unit->offset, unit->size);
	struct scope_walk walk = {.unit = unit, .tree = unit->scopes};
	struct dwarf_entry entry;

	cursor_seek(&in, unit->header_size);
	do {
		uint32_t offset = in.at;

		if (!read_entry(unit, &in, &entry) ||
		    (is_scope(&entry) && !open_scope(&walk, &entry, offset)))
			return false;
		walk.depth += entry.has_children;
		walk.depth -= !entry.tag && walk.depth;
		close_scopes(&walk, in.at);
	} while (walk.depth && cursor_left(&in));
	walk.depth = 0;
	close_scopes(&walk, in.at);
	spans_sort(&walk.tree->functions);
	return true;
}

bool unit_load_scopes(struct dwarf_unit *unit)
{
	if (!unit->scopes && (unit->scopes = calloc(1, sizeof(*unit->scopes))))
		unit->scopes->damaged = !read_scopes(unit);
	return unit->scopes && !unit->scopes->damaged;
}

void scope_tree_destroy(struct scope_tree *tree)
{
	if (!tree)
		return;
	vec_free(&tree->scopes);
	vec_free(&tree->ranges);
	vec_free(&tree->functions);
	free(tree);
}

static bool covers(struct dwarf_unit *unit, const struct dwarf_scope *scope, uint64_t address)
{
	unit->file->budget->steps -= scope->range_count;
	for (uint32_t i = 0; i < scope->range_count; i++) {
		const struct pc_range *range = &unit->scopes->ranges.items[scope->first_range + i];

		if (address >= range->start && address < range->end)
			return true;
	}
	return false;
}

size_t unit_find_scopes(struct dwarf_unit *unit, uint64_t address, const struct dwarf_scope **chain,
			size_t capacity)
{
	struct budget *budget = unit->file->budget;
	const struct span *function = spans_find(&unit->scopes->functions, budget, address);
	const struct dwarf_scope *scopes = unit->scopes->scopes.items;
	size_t count = 0;

	if (!function)
		return 0;
	chain[count++] = &scopes[function->item];
	for (size_t at = function->item + 1;
	     at < chain[count - 1]->next && count < capacity && budget_step(budget);) {
		if (covers(unit, &scopes[at], address))
			chain[count++] = &scopes[at++];
		else
			at = scopes[at].next;
	}
	return count;
}

const struct dwarf_scope *unit_scope_around(struct dwarf_unit *unit, uint64_t offset)
{
	const struct dwarf_scope *scopes = unit->scopes->scopes.items;
	size_t after = vec_count_up_to(&unit->scopes->scopes, entry, offset - 1);

	while (after && scopes[after - 1].end <= offset)
		after = budget_step(unit->file->budget) ? scopes[after - 1].parent : 0;
	return after ? &scopes[after - 1] : NULL;
}
