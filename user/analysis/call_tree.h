/* Paths merged into a tree of weights, to be drawn as a flame graph. A zeroed tree is empty. */
#pragma once

#include "base/hash.h"
#include "base/vec.h"

/* Node 0 is the root. A parent comes before its children. */
struct call_node {
	uint32_t parent, depth;
	uint32_t key;  /* what the node stands for; no two siblings share one */
	double weight; /* its descendants' included */
};

struct call_tree {
	VEC(struct call_node) nodes;
	struct hash_index index;
};

/* Adds `weight` to the root and to each node along `keys`. Returns 0 or -ENOMEM. */
int call_tree_add(struct call_tree *tree, const uint32_t *keys, size_t depth, double weight);
void call_tree_deinit(struct call_tree *tree);
