#include "analysis/breakdown.h"

#include "base/util.h"

/* Multiplied by the depth of the deepest stack, this still fits in 64 bits. */
#define QUALITY_WEIGHT_MAX (1ULL << 42)

static void path_free(frame_name_path *path)
{
	vec_free(path);
}

int breakdown_quality(const struct bd_profile *profile, uint16_t event, const bool *kept,
		      struct bd_quality *quality)
{
	AUTO_FREE uint64_t *weights = calloc(profile->stacks.count + 1, sizeof(*weights));
	uint64_t sum = 0, divisor;

	*quality = (struct bd_quality){0};
	if (!weights)
		return -ENOMEM;
	vec_for_each(sample, &profile->samples) {
		if (sample->event != event || (kept && !kept[sample->task]))
			continue;
		weights[sample->stack] += sample->weight;
		sum += sample->weight;
	}
	divisor = sum / QUALITY_WEIGHT_MAX + 1;
	for (size_t i = 0; i < profile->stacks.count; i++) {
		if (weights[i])
			profile_count_stack(profile, &profile->stacks.items[i],
					    MAX(weights[i] / divisor, 1), quality);
	}
	return 0;
}

int breakdown_init_tasks(struct breakdown *breakdown, const struct frame_names *frame_names,
			 uint16_t event, const bool *kept, bool past_kernel)
{
	/* By frame name: one more than the last total that held it, so that recursion counts once.
	 */
	AUTO_FREE size_t *seen = calloc(frame_names->all.count, sizeof(*seen));
	CLEANUP(path_free) frame_name_path path = {0};
	size_t count = 0;

	*breakdown = (struct breakdown){.frame_names = frame_names};
	breakdown->of_name = calloc(frame_names->all.count, sizeof(*breakdown->of_name));
	if (!seen || !breakdown->of_name || totals_sum(frame_names->profile, &breakdown->totals))
		return -ENOMEM;
	vec_for_each(total, &breakdown->totals) {
		if (total->event != event || !total->weight || (kept && !kept[total->task]))
			continue;
		if (frame_names_path(frame_names, total->task, total->stack, &path))
			return -ENOMEM;
		breakdown->totals.items[count++] = *total;
		breakdown->weight += total->weight;
		breakdown->samples += total->samples;
		vec_for_each(frame_name, &path) {
			breakdown->of_name[*frame_name].total +=
				seen[*frame_name] == count ? 0 : total->weight;
			seen[*frame_name] = count;
		}
		if (frame_names->profile->stacks.items[total->stack].depth)
			breakdown->of_name[frame_names_leaf(frame_names, total->stack, past_kernel)]
				.self += total->weight;
		else if (path.count)
			breakdown->of_name[path.items[path.count - 1]].self += total->weight;
	}
	breakdown->totals.count = count;
	return 0;
}

int breakdown_init(struct breakdown *breakdown, const struct frame_names *frame_names,
		   uint16_t event)
{
	const struct bd_profile *profile = frame_names->profile;

	return breakdown_init_tasks(breakdown, frame_names, event, NULL,
				    event < profile->events.count &&
					    frame_names_pass_kernel(profile, event));
}

void breakdown_deinit(struct breakdown *breakdown)
{
	totals_free(&breakdown->totals);
	free(breakdown->of_name);
}

int share_compare(const struct share *a, const struct share *b, bool by_total)
{
	int self = COMPARE(b->self, a->self), total = COMPARE(b->total, a->total);

	return by_total ? total ?: self : self ?: total;
}

static int add_path(struct weighted_tree *tree, const frame_name_id *path, size_t depth,
		    uint64_t weight)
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
	const struct frame_names *frame_names;
};

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct ordering *by = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct path_node *nodes = by->tree->paths.nodes.items;

	return COMPARE(by->tree->of_node.items[b].total, by->tree->of_node.items[a].total)
		       ?: strcmp(frame_name_text(by->frame_names, nodes[a].key),
				 frame_name_text(by->frame_names, nodes[b].key));
}

static int finish_tree(struct weighted_tree *tree, const struct frame_names *frame_names)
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
	return path_tree_link(&tree->paths, compare_nodes, &(struct ordering){tree, frame_names});
}

int breakdown_calls(const struct breakdown *breakdown, size_t depth, struct weighted_tree *tree)
{
	CLEANUP(path_free) frame_name_path path = {0};

	vec_for_each(total, &breakdown->totals) {
		if (frame_names_path(breakdown->frame_names, total->task, total->stack, &path) ||
		    add_path(tree, path.items, MIN(path.count, depth), total->weight))
			return -ENOMEM;
	}
	return finish_tree(tree, breakdown->frame_names);
}

int breakdown_callers(const struct breakdown *breakdown, const bool *chosen,
		      struct weighted_tree *tree)
{
	CLEANUP(path_free) frame_name_path path = {0};
	CLEANUP(path_free) frame_name_path upward = {0};

	vec_for_each(total, &breakdown->totals) {
		upward.count = 0;
		if (frame_names_path(breakdown->frame_names, total->task, total->stack, &path) ||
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
	return finish_tree(tree, breakdown->frame_names);
}

void weighted_tree_deinit(struct weighted_tree *tree)
{
	path_tree_deinit(&tree->paths);
	vec_free(&tree->of_node);
}
