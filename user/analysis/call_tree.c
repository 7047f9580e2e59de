#include "analysis/call_tree.h"

#include "base/intern.h"
#include "base/util.h"

int call_tree_init(struct call_tree *tree)
{
	*tree = (struct call_tree){0};
	return vec_push(&tree->nodes, (struct call_node){0});
}

void call_tree_deinit(struct call_tree *tree)
{
	vec_free(&tree->nodes);
	index_deinit(&tree->index);
}

static int intern_child(struct call_tree *tree, uint32_t parent, uint32_t key)
{
	uint64_t hash = hash_pair(parent, key);
	struct call_node child = {
		.key = key, .parent = parent, .depth = tree->nodes.items[parent].depth + 1};
	int at = vec_find(node, &tree->nodes, &tree->index, hash,
			  node->parent == parent && node->key == key);

	return at >= 0 ? at : vec_push_indexed(&tree->nodes, &tree->index, hash, child);
}

int call_tree_add(struct call_tree *tree, const uint32_t *keys, size_t depth, uint64_t weight)
{
	int node = 0;

	tree->nodes.items[0].weight.total += weight;
	for (size_t i = 0; i < depth; i++) {
		node = intern_child(tree, node, keys[i]);
		if (node < 0)
			return node;
		tree->nodes.items[node].weight.total += weight;
	}
	tree->nodes.items[node].weight.self += weight;
	return node;
}

int call_tree_add_totals(struct call_tree *tree, const struct frame_names *frame_names,
			 const total_list *totals, uint16_t event, size_t depth)
{
	AUTO_VEC frame_name_path path = {0};

	vec_for_each(total, totals) {
		if (total->event != event)
			continue;
		if (frame_names_path(frame_names, total->task, total->stack, &path) ||
		    call_tree_add(tree, path.items, MIN(path.count, depth), total->weight) < 0)
			return -ENOMEM;
	}
	return 0;
}

struct ordering {
	const struct call_node *nodes;
	call_order_fn *compare;
	const void *arg;
};

static int compare_numbers(const void *left, const void *right, void *arg)
{
	const struct ordering *by = arg;

	return by->compare(&by->nodes[*(const uint32_t *)left],
			   &by->nodes[*(const uint32_t *)right], by->arg);
}

int call_tree_sort(struct call_tree *tree, call_order_fn *compare, const void *arg)
{
	AUTO_FREE uint32_t *order = calloc(tree->nodes.count, sizeof(*order));
	struct call_node *nodes = tree->nodes.items;
	size_t count = 0;

	if (!order)
		return -ENOMEM;
	for (uint32_t node = 1; node < tree->nodes.count; node++)
		order[count++] = node;
	qsort_r(order, count, sizeof(*order), compare_numbers,
		&(struct ordering){nodes, compare, arg});
	while (count--) {
		struct call_node *node = &nodes[order[count]];

		node->next_sibling = nodes[node->parent].first_child;
		nodes[node->parent].first_child = order[count];
	}
	return 0;
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t node, bool descend)
{
	const struct call_node *nodes = tree->nodes.items;

	if (descend && nodes[node].first_child)
		return nodes[node].first_child;
	while (node && !nodes[node].next_sibling)
		node = nodes[node].parent;
	return nodes[node].next_sibling;
}
