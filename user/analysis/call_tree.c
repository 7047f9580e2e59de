#include "analysis/call_tree.h"

static int find_child(struct call_tree *tree, uint32_t parent, uint32_t key)
{
	uint64_t hash = hash_pair(parent, key);
	struct index_probe probe = index_probe(&tree->index, hash);
	struct call_node child = {parent, tree->nodes.items[parent].depth + 1, key, 0};
	uint32_t at;

	while (index_next(&probe, &at)) {
		if (tree->nodes.items[at].parent == parent && tree->nodes.items[at].key == key)
			return (int)at;
	}
	if (index_add(&tree->index, hash, tree->nodes.count) || vec_push(&tree->nodes, child))
		return -ENOMEM;
	return (int)tree->nodes.count - 1;
}

int call_tree_add(struct call_tree *tree, const uint32_t *keys, size_t depth, double weight)
{
	int node = 0;

	if (!tree->nodes.count && vec_push(&tree->nodes, (struct call_node){0}))
		return -ENOMEM;
	tree->nodes.items[0].weight += weight;
	for (size_t i = 0; i < depth; i++) {
		node = find_child(tree, node, keys[i]);
		if (node < 0)
			return node;
		tree->nodes.items[node].weight += weight;
	}
	return 0;
}

void call_tree_deinit(struct call_tree *tree)
{
	vec_free(&tree->nodes);
	index_deinit(&tree->index);
}
