#include "analysis/blame.h"

static int compare_nodes(const struct call_node *a, const struct call_node *b,
			 const void *frame_names)
{
	return COMPARE(blames_thread(frame_names, b), blames_thread(frame_names, a))
		       ?: COMPARE(b->weight.total, a->weight.total)
		       ?: strcmp(frame_name_text(frame_names, a->key),
				 frame_name_text(frame_names, b->key));
}

static int add_total(const struct frame_names *frame_names, const struct total *total,
		     struct call_tree *tree)
{
	const struct bd_profile *profile = frame_names->profile;
	const struct profile_stack *stack = &profile->stacks.items[total->stack];
	struct wait_parts wait;

	if (!wait_parts_of(profile, stack, &wait) || !wait.has_waker)
		return 0;

	frame_name_id own = frame_names_own(frame_names, total->stack, 0, wait.cause);
	frame_name_id mark =
		frame_names_of_frame(frame_names, profile_stack_frames(profile, stack)[wait.cause])
			.items[0];
	const uint32_t path[] = {frame_names->all.items[own].role > ROLE_KERNEL ? own : mark, mark,
				 frame_names_leaf(frame_names, total->stack, true)};

	return call_tree_add(tree, path, ARRAY_SIZE(path), total->weight) < 0 ? -ENOMEM : 0;
}

int blame_tree(const struct frame_names *frame_names, uint16_t event, struct call_tree *tree)
{
	AUTO_VEC total_list totals = {0};

	if (call_tree_init(tree) ||
	    (frame_names->has_waits && totals_sum(frame_names->profile, &totals)))
		return -ENOMEM;
	vec_for_each(total, &totals) {
		if (total->event == event && total->weight && add_total(frame_names, total, tree))
			return -ENOMEM;
	}
	return call_tree_sort(tree, compare_nodes, frame_names);
}
