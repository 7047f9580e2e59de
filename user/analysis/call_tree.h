/*
 * The call tree: paths of keys, merged where they begin alike. Reports, figures and comparisons
 * all use it. A key is a frame name, or in a comparison a function.
 *
 * Nodes are numbered in the order in which they were added, so a parent comes before its children.
 * Node 0 is the root. A user that knows more about each node keeps an array by these numbers.
 */
#pragma once

#include "analysis/frame_names.h"
#include "analysis/totals.h"

/* The weight of the samples that end at a node or function, and of all that pass through it. */
struct share {
	uint64_t self, total;
};

struct call_node {
	uint32_t key, parent, depth;
	uint32_t first_child, next_sibling; /* 0 for none; set by call_tree_sort() */
	struct share weight;
};

struct call_tree {
	VEC(struct call_node) nodes;
	struct hash_index index;
};

/* Makes a tree that has only a root. Returns 0 or -ENOMEM. Call call_tree_deinit() either way. */
int call_tree_init(struct call_tree *tree);
void call_tree_deinit(struct call_tree *tree);

/* Adds `weight` along a path, outermost key first. Returns the path's last node, or -ENOMEM. */
int call_tree_add(struct call_tree *tree, const uint32_t *keys, size_t depth, uint64_t weight);
/* Adds the paths of one event's totals, cut to `depth` levels. Returns 0 or -ENOMEM. */
int call_tree_add_totals(struct call_tree *tree, const struct frame_names *frame_names,
			 const total_list *totals, uint16_t event, size_t depth);

typedef int call_order_fn(const struct call_node *a, const struct call_node *b, const void *arg);

/* Links each node's children in order. Call it once, at the end. Returns 0 or -ENOMEM. */
int call_tree_sort(struct call_tree *tree, call_order_fn *compare, const void *arg);
/* The next node in pre-order, or 0 after the last. `descend` is false to pass over children. */
uint32_t call_tree_next(const struct call_tree *tree, uint32_t node, bool descend);
