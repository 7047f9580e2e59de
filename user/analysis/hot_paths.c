#include "analysis/hot_paths.h"

#include "base/intern.h"

/* In each tree, the first level is the innermost function's frame name. */
enum {
	BY_CALLERS, /* then the sites that led to it */
	BY_LINE,    /* then its own site */
	BY_LEAF,    /* then the frame name that has the weight as its own */
	TREES,
};

struct path_finder {
	const struct frame_names *frame_names;
	bool past_kernel;
	uint8_t *roles; /* by frame name */
	VEC(struct hot_site) sites;
	struct hash_index site_index;
	struct call_tree trees[TREES];
};

static void finder_deinit(struct path_finder *finder)
{
	free(finder->roles);
	vec_free(&finder->sites);
	index_deinit(&finder->site_index);
	for (size_t i = 0; i < TREES; i++)
		call_tree_deinit(&finder->trees[i]);
}

static int find_roles(struct path_finder *finder)
{
	const struct bd_profile *profile = finder->frame_names->profile;

	finder->roles = calloc(finder->frame_names->all.count, sizeof(*finder->roles));
	for (uint32_t frame = 0; finder->roles && frame < profile->frames.count; frame++) {
		struct frame_name_span span = frame_names_of_frame(finder->frame_names, frame);

		for (size_t i = 0; i < span.count; i++) {
			uint8_t *role = &finder->roles[span.items[i]];

			*role = *role
					?: role_of_function(profile, &profile->frames.items[frame],
							    i);
		}
	}
	return finder->roles ? 0 : -ENOMEM;
}

/* The innermost functions of the highest role, without direct recursion. Returns how many. */
static size_t own_sites(const struct path_finder *finder, const struct profile_stack *stack,
			struct hot_site sites[HOT_PATH_STEPS])
{
	const struct bd_profile *profile = finder->frame_names->profile;
	const uint32_t *frames = profile_stack_frames(profile, stack);
	enum frame_role best = ROLE_KERNEL;
	struct wait_parts wait = {0};
	size_t count = 0;

	if (finder->frame_names->has_waits)
		wait_parts_of(profile, stack, &wait);
	for (size_t at = wait.state; at < stack->depth; at++) {
		struct frame_name_span span = frame_names_of_frame(finder->frame_names, frames[at]);

		for (size_t i = span.count; i-- > 0;) {
			struct profile_line line =
				profile_frame_line(profile, &profile->frames.items[frames[at]], i);
			enum frame_role role = finder->roles[span.items[i]];

			if (role < best || role > ROLE_OWN)
				continue;
			count = role > best ? 0 : count;
			best = role;
			if (count < HOT_PATH_STEPS &&
			    (!count || sites[count - 1].name != span.items[i]))
				sites[count++] =
					(struct hot_site){span.items[i], line.file, line.line};
		}
	}
	return count;
}

static int add_stack(struct path_finder *finder, uint32_t stack, uint64_t weight)
{
	struct hot_site sites[HOT_PATH_STEPS];
	uint32_t keys[HOT_PATH_STEPS];
	size_t count = own_sites(finder, &finder->frame_names->profile->stacks.items[stack], sites);

	if (!count)
		return 0;
	for (size_t i = 0; i < count; i++) {
		int site = vec_intern(&finder->sites, &finder->site_index, &sites[i]);

		if (site < 0)
			return site;
		keys[i] = site;
	}

	const uint32_t line[] = {sites[0].name, keys[0]};
	const uint32_t leaf[] = {sites[0].name,
				 frame_names_leaf(finder->frame_names, stack, finder->past_kernel)};

	keys[0] = sites[0].name;
	if (call_tree_add(&finder->trees[BY_CALLERS], keys, count, weight) < 0 ||
	    call_tree_add(&finder->trees[BY_LINE], line, 2, weight) < 0 ||
	    call_tree_add(&finder->trees[BY_LEAF], leaf, 2, weight) < 0)
		return -ENOMEM;
	return 0;
}

static int compare_nodes(const struct call_node *a, const struct call_node *b, const void *unused)
{
	(void)unused;
	return COMPARE(b->weight.total, a->weight.total) ?: COMPARE(a->key, b->key);
}

/* `at` holds the innermost function's node in each tree. */
static void follow(const struct path_finder *finder, const struct call_node *const at[TREES],
		   struct hot_path *path)
{
	const struct call_node *callers = finder->trees[BY_CALLERS].nodes.items;
	const struct call_node *line =
		&finder->trees[BY_LINE].nodes.items[at[BY_LINE]->first_child];
	const struct call_node *leaf =
		&finder->trees[BY_LEAF].nodes.items[at[BY_LEAF]->first_child];

	*path = (struct hot_path){
		.steps = {{finder->sites.items[line->key], at[BY_CALLERS]->weight.total}},
		.count = 1,
		.line_weight = line->weight.total,
		.leaf = leaf->key,
		.leaf_weight = leaf->weight.total,
	};
	for (uint32_t node = at[BY_CALLERS]->first_child; node; node = callers[node].first_child)
		path->steps[path->count++] = (struct hot_step){
			finder->sites.items[callers[node].key], callers[node].weight.total};
}

int hot_paths_find(const struct breakdown *breakdown, struct hot_path *paths, size_t capacity)
{
	CLEANUP(finder_deinit)
	struct path_finder finder = {
		.frame_names = breakdown->frame_names,
		.past_kernel =
			frame_names_pass_kernel(breakdown->frame_names->profile, breakdown->event),
	};
	const struct call_node *at[TREES];
	int err = find_roles(&finder);
	size_t count = 0;

	for (size_t i = 0; i < TREES && !err; i++)
		err = call_tree_init(&finder.trees[i]);
	vec_for_each(total, &breakdown->totals)
		err = err ?: add_stack(&finder, total->stack, total->weight);
	for (size_t i = 0; i < TREES && !err; i++) {
		err = call_tree_sort(&finder.trees[i], compare_nodes, NULL);
		at[i] = finder.trees[i].nodes.items;
	}
	if (err)
		return err;
	/* The trees' first levels are equal, and so in the same order. */
	for (; count < capacity && finder.sites.count && (!count || at[0]->next_sibling); count++) {
		for (size_t i = 0; i < TREES; i++)
			at[i] = &finder.trees[i].nodes.items[count ? at[i]->next_sibling
								   : at[i]->first_child];
		follow(&finder, at, &paths[count]);
	}
	return (int)count;
}
