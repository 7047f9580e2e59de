#include "analysis/path_tree.h"

#include "base/util.h"

static int child_of(struct path_tree *tree, uint32_t parent, uint32_t key)
{
	uint64_t hash = hash_pair(parent, key);
	struct index_probe probe = index_probe(&tree->index, hash);
	struct path_node node = {key, parent, tree->nodes.items[parent].depth + 1, 0, 0};
	uint32_t at;

	while (index_next(&probe, &at)) {
		if (tree->nodes.items[at].key == key && tree->nodes.items[at].parent == parent)
			return (int)at;
	}
	if (vec_push(&tree->nodes, node) || index_add(&tree->index, hash, tree->nodes.count - 1))
		return -ENOMEM;
	return (int)tree->nodes.count - 1;
}

int path_tree_walk(struct path_tree *tree, const uint32_t *keys, size_t count)
{
	int node = tree->nodes.count ? 0 : vec_push(&tree->nodes, (struct path_node){0});

	for (size_t i = 0; i < count && node >= 0; i++)
		node = child_of(tree, node, keys[i]);
	return node;
}

int path_tree_link(struct path_tree *tree, int (*compare)(const void *, const void *, void *),
		   void *context)
{
	AUTO_FREE uint32_t *order = calloc(tree->nodes.count + 1, sizeof(*order));
	size_t count = 0;

	if (!order)
		return -ENOMEM;
	for (uint32_t node = 1; node < tree->nodes.count; node++)
		order[count++] = node;
	qsort_r(order, count, sizeof(*order), compare, context);
	while (count--) {
		struct path_node *node = &tree->nodes.items[order[count]];

		node->next_sibling = tree->nodes.items[node->parent].first_child;
		tree->nodes.items[node->parent].first_child = order[count];
	}
	return 0;
}

uint32_t path_tree_next(const struct path_tree *tree, uint32_t node, bool descend)
{
	const struct path_node *nodes = tree->nodes.items;

	if (descend && nodes[node].first_child)
		return nodes[node].first_child;
	while (node && !nodes[node].next_sibling)
		node = nodes[node].parent;
	return nodes[node].next_sibling;
}

void path_tree_deinit(struct path_tree *tree)
{
	vec_free(&tree->nodes);
	index_deinit(&tree->index);
}
