#include "analysis/breakdown.h"

#include "base/util.h"

/* Multiplied by the depth of the deepest stack, this still fits in 64 bits. */
#define QUALITY_WEIGHT_MAX (1ULL << 42)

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
	/* For each name, the last total that held it, from 1 on. Recursion then counts once. */
	AUTO_FREE size_t *seen = calloc(frame_names->all.count, sizeof(*seen));
	AUTO_VEC frame_name_path path = {0};
	size_t count = 0;

	*breakdown = (struct breakdown){.frame_names = frame_names, .event = event};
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
	vec_free(&breakdown->totals);
	free(breakdown->of_name);
}

int share_compare(const struct share *a, const struct share *b, bool by_total)
{
	int self = COMPARE(b->self, a->self), total = COMPARE(b->total, a->total);

	return by_total ? total ?: self : self ?: total;
}

static int compare_nodes(const struct call_node *a, const struct call_node *b,
			 const void *frame_names)
{
	return COMPARE(b->weight.total, a->weight.total)
		       ?: strcmp(frame_name_text(frame_names, a->key),
				 frame_name_text(frame_names, b->key));
}

int breakdown_calls(const struct breakdown *breakdown, size_t depth, struct call_tree *tree)
{
	if (call_tree_init(tree) ||
	    call_tree_add_totals(tree, breakdown->frame_names, &breakdown->totals, breakdown->event,
				 depth))
		return -ENOMEM;
	return call_tree_sort(tree, compare_nodes, breakdown->frame_names);
}

int breakdown_around(const struct breakdown *breakdown, const bool *chosen, bool upward,
		     struct call_tree *tree)
{
	AUTO_VEC frame_name_path path = {0};
	AUTO_VEC frame_name_path part = {0};

	if (call_tree_init(tree))
		return -ENOMEM;
	vec_for_each(total, &breakdown->totals) {
		part.count = 0;
		if (frame_names_path(breakdown->frame_names, total->task, total->stack, &path) ||
		    vec_reserve(&part, path.count))
			return -ENOMEM;
		for (size_t i = 0; i < path.count; i++) {
			frame_name_id id = path.items[upward ? path.count - 1 - i : i];

			if (part.count ? id != part.items[part.count - 1] : chosen[id])
				part.items[part.count++] = id;
		}
		if (part.count && call_tree_add(tree, part.items, part.count, total->weight) < 0)
			return -ENOMEM;
	}
	return call_tree_sort(tree, compare_nodes, breakdown->frame_names);
}
