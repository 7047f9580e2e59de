/* The call tree, from the roots down, or from a function up or down. */
#include "command/report/json.h"

/* Past this, indentation starts again from the left, and rows say how deep they are. */
#define INDENT_MAX 200

struct tree_layout {
	const struct view *view;
	const struct call_tree *tree;
	double least; /* weight of a node that is shown */
	bool upward;
	uint32_t step, levels; /* columns for each level, and levels before starting again */
};

static bool is_shown(const struct tree_layout *layout, uint32_t node)
{
	return node && (double)layout->tree->nodes.items[node].weight.total >= layout->least;
}

/* The next node to show in pre-order, or 0. Counts the branches that it passes over. */
static uint32_t next_shown(const struct tree_layout *layout, uint32_t node, size_t *hidden)
{
	node = call_tree_next(layout->tree, node, true);
	for (; node && !is_shown(layout, node); ++*hidden)
		node = call_tree_next(layout->tree, node, false);
	return node;
}

/* A line runs down from each node to its next sibling, so that the eye can find it. */
static int print_indent(const struct tree_layout *layout, uint32_t node)
{
	const struct call_node *nodes = layout->tree->nodes.items;
	const struct page *page = layout->view->page;
	uint32_t depth = nodes[node].depth - 1, levels = depth % layout->levels;
	bool continues[INDENT_MAX] = {false};
	int used = 0;

	for (uint32_t level = levels; level-- > 0;) {
		node = nodes[node].parent;
		continues[level] = page->unicode && is_shown(layout, nodes[node].next_sibling);
	}
	fputs(page->colours->dim, stdout);
	for (uint32_t level = 0; level < levels; level++)
		printf("%s%*s", continues[level] ? "│" : " ", (int)layout->step - 1, "");
	if (depth >= layout->levels)
		used = printf("(%u) ", depth);
	fputs(page->colours->reset, stdout);
	return used + (int)(levels * layout->step);
}

static void print_node(const struct tree_layout *layout, uint32_t node)
{
	const struct view *view = layout->view;
	const struct share *share = &layout->tree->nodes.items[node].weight;
	frame_name_id frame_name = layout->tree->nodes.items[node].key;
	uint64_t all = view->breakdown.weight;
	int used = printf("%8s", show_share(share->total, all).text);

	if (layout->upward)
		used += printf(
			"%8s  ",
			show_share(share->total, layout->tree->nodes.items[0].weight.total).text);
	else
		used += printf("%8s  ", share->self ? show_share(share->self, all).text : "-");
	used += print_indent(layout, node);
	page_name(view->page, frame_name_text(view->frame_names, frame_name),
		  frame_name_suffix(view->frame_names, frame_name), view->page->width - used);
	putchar('\n');
}

/* A flat list, since a parser may refuse JSON that is nested as deeply as stacks are. */
static json_t *tree_json(const struct tree_layout *layout)
{
	json_t *list = json_array();
	size_t hidden = 0;

	for (uint32_t at = 0; (at = next_shown(layout, at, &hidden));) {
		const struct call_node *node = &layout->tree->nodes.items[at];

		page_append(&list,
			    report_json_join(json_pack("{si}", "depth", node->depth - 1),
					     layout->upward
						     ? report_json_weighed(layout->view, node->key,
									   node->weight.total)
						     : report_json_shared(layout->view, node->key,
									  &node->weight)));
	}
	return json_pack("{so sI}", "nodes", list, "branches_left_out", (json_int_t)hidden);
}

static int print_tree(const struct view *view, const struct call_tree *tree, bool upward)
{
	const struct page *page = view->page;
	struct tree_layout layout = {
		.view = view,
		.tree = tree,
		.least = (double)tree->nodes.items[0].weight.total * view->settings->least_percent /
			 100,
		.upward = upward,
	};
	uint32_t room = MIN((page->width - 18) / 2, INDENT_MAX), deepest = 0;
	size_t hidden = 0;

	if (view->json)
		return report_json_add(view, tree_json(&layout));
	for (uint32_t node = 0; (node = next_shown(&layout, node, &hidden));)
		deepest = MAX(deepest, tree->nodes.items[node].depth);
	layout.step = 2 * deepest <= room ? 2 : 1;
	layout.levels = room / layout.step;

	printf("\n%s%s%s\n", page->colours->dim,
	       upward ? "   Total   Share  Function, then callers" : "   Total    Self  Call tree",
	       page->colours->reset);
	hidden = 0;
	for (uint32_t node = 0; (node = next_shown(&layout, node, &hidden));)
		print_node(&layout, node);
	if (hidden)
		page_note(page, page->colours->dim,
			  "Left out: %s branch%s under %g%% (--min-percent).",
			  show_count(hidden).text, hidden == 1 ? "" : "es",
			  view->settings->least_percent);
	return 0;
}

int report_print_tree(const struct view *view, const bool *chosen)
{
	CLEANUP(call_tree_deinit) struct call_tree tree = {0};
	const struct view_settings *settings = view->settings;
	const char *function = settings->callers ?: settings->callees;

	if (function ? breakdown_around(&view->breakdown, chosen, settings->callers, &tree)
		     : breakdown_calls(&view->breakdown, SIZE_MAX, &tree))
		return -ENOMEM;
	if (!function || tree.nodes.items[0].weight.total || view->json)
		return print_tree(view, &tree, settings->callers);
	putchar('\n');
	page_note(view->page, "", "No sample of this event holds %s.", function);
	return 0;
}
