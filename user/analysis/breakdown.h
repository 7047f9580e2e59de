/* Where one event's weight went: by function, by root, and by path from either end. */
#pragma once

#include "analysis/path_tree.h"
#include "export/labels.h"
#include "export/totals.h"

struct share {
	uint64_t self, total;
};

struct breakdown {
	const struct labels *labels;
	total_list totals; /* of this event alone */
	uint64_t weight;
	struct share *of_label;
};

/* Its keys are labels, and each node's children are heaviest first. */
struct weighted_tree {
	struct path_tree paths;
	VEC(struct share) of_node;
};

/* These return 0 or -ENOMEM, and need their _deinit() either way. */
int breakdown_init(struct breakdown *breakdown, const struct labels *labels, uint16_t event);
void breakdown_deinit(struct breakdown *breakdown);

/* From the roots down, to `depth` levels at most. */
int breakdown_calls(const struct breakdown *breakdown, size_t depth, struct weighted_tree *tree);
/*
 * From the labels that `chosen` marks, up through their callers. A path counts once, from the
 * innermost such label, and a function that calls itself is not listed as its own caller.
 */
int breakdown_callers(const struct breakdown *breakdown, const bool *chosen,
		      struct weighted_tree *tree);
void weighted_tree_deinit(struct weighted_tree *tree);
