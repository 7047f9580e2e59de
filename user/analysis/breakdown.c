#include "analysis/breakdown.h"

#include "base/util.h"

static void path_free(label_path *path)
{
	vec_free(path);
}

int breakdown_init(struct breakdown *breakdown, const struct labels *labels, uint16_t event)
{
	/* By label: one more than the last total that held it, so that recursion counts once. */
	AUTO_FREE size_t *seen = calloc(labels->all.count, sizeof(*seen));
	CLEANUP(path_free) label_path path = {0};
	bool in_time = event < labels->profile->events.count &&
		       labels->profile->events.items[event].unit == UNIT_MICROSECONDS;
	size_t kept = 0;

	*breakdown = (struct breakdown){.labels = labels};
	breakdown->of_label = calloc(labels->all.count, sizeof(*breakdown->of_label));
	if (!seen || !breakdown->of_label || totals_sum(labels->profile, &breakdown->totals))
		return -ENOMEM;
	vec_for_each(total, &breakdown->totals) {
		if (total->event != event || !total->weight)
			continue;
		if (labels_path(labels, total->task, total->stack, &path))
			return -ENOMEM;
		breakdown->totals.items[kept++] = *total;
		breakdown->weight += total->weight;
		vec_for_each(label, &path) {
			breakdown->of_label[*label].total +=
				seen[*label] == kept ? 0 : total->weight;
			seen[*label] = kept;
		}
		if (in_time && labels->profile->stacks.items[total->stack].depth)
			breakdown->of_label[labels_leaf(labels, total->stack, true)].self +=
				total->weight;
		else if (path.count)
			breakdown->of_label[path.items[path.count - 1]].self += total->weight;
	}
	breakdown->totals.count = kept;
	return 0;
}

void breakdown_deinit(struct breakdown *breakdown)
{
	totals_free(&breakdown->totals);
	free(breakdown->of_label);
}

static int add_path(struct weighted_tree *tree, const label_id *path, size_t depth, uint64_t weight)
{
	int node = path_tree_walk(&tree->paths, path, depth);

	while (node >= 0 && tree->of_node.count < tree->paths.nodes.count) {
		if (vec_push(&tree->of_node, (struct share){0}))
			return -ENOMEM;
	}
	if (node >= 0)
		tree->of_node.items[node].self += weight;
	return MIN(node, 0);
}

struct ordering {
	const struct weighted_tree *tree;
	const struct labels *labels;
};

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct ordering *by = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct path_node *nodes = by->tree->paths.nodes.items;

	return COMPARE(by->tree->of_node.items[b].total, by->tree->of_node.items[a].total)
		       ?: strcmp(label_name(by->labels, nodes[a].key),
				 label_name(by->labels, nodes[b].key));
}

static int finish_tree(struct weighted_tree *tree, const struct labels *labels)
{
	if (add_path(tree, NULL, 0, 0))
		return -ENOMEM;
	for (size_t i = tree->of_node.count; i-- > 0;) {
		struct share *share = &tree->of_node.items[i];

		share->total += share->self;
		if (i)
			tree->of_node.items[tree->paths.nodes.items[i].parent].total +=
				share->total;
	}
	return path_tree_link(&tree->paths, compare_nodes, &(struct ordering){tree, labels});
}

int breakdown_calls(const struct breakdown *breakdown, size_t depth, struct weighted_tree *tree)
{
	CLEANUP(path_free) label_path path = {0};

	vec_for_each(total, &breakdown->totals) {
		if (labels_path(breakdown->labels, total->task, total->stack, &path) ||
		    add_path(tree, path.items, MIN(path.count, depth), total->weight))
			return -ENOMEM;
	}
	return finish_tree(tree, breakdown->labels);
}

int breakdown_callers(const struct breakdown *breakdown, const bool *chosen,
		      struct weighted_tree *tree)
{
	CLEANUP(path_free) label_path path = {0};
	CLEANUP(path_free) label_path upward = {0};

	vec_for_each(total, &breakdown->totals) {
		upward.count = 0;
		if (labels_path(breakdown->labels, total->task, total->stack, &path) ||
		    vec_reserve(&upward, path.count))
			return -ENOMEM;
		for (size_t i = path.count; i-- > 0;) {
			if (upward.count ? path.items[i] != upward.items[upward.count - 1]
					 : chosen[path.items[i]])
				upward.items[upward.count++] = path.items[i];
		}
		if (upward.count && add_path(tree, upward.items, upward.count, total->weight))
			return -ENOMEM;
	}
	return finish_tree(tree, breakdown->labels);
}

void weighted_tree_deinit(struct weighted_tree *tree)
{
	path_tree_deinit(&tree->paths);
	vec_free(&tree->of_node);
}
