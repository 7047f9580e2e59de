/* A tree of the paths that were walked in it. Node 0 is the root; a parent precedes its children.
 */
#pragma once

#include "base/hash.h"
#include "base/vec.h"

struct path_node {
	uint32_t key, parent, depth;
	uint32_t first_child, next_sibling; /* 0: none; set by path_tree_link() */
};

struct path_tree {
	VEC(struct path_node) nodes;
	struct hash_index index;
};

/* Adds what is missing of the path. Returns its last node, or -ENOMEM. */
int path_tree_walk(struct path_tree *tree, const uint32_t *keys, size_t count);
/* Orders each node's children. `compare` gets pointers to two uint32_t node numbers. */
int path_tree_link(struct path_tree *tree, int (*compare)(const void *, const void *, void *),
		   void *context);
/* The next node in pre-order, or 0 after the last. `descend` is false to pass over children. */
uint32_t path_tree_next(const struct path_tree *tree, uint32_t node, bool descend);
void path_tree_deinit(struct path_tree *tree);
