/* The default view's tables: the busiest roots, and the hottest functions. */
#include "command/input/functions.h"
#include "base/text.h"
#include "command/report/json.h"

#define ROOTS_SHOWN 8
#define FILE_WIDTH_MAX 24

static int compare_frame_names(const void *left, const void *right, void *context)
{
	const struct view *view = context;
	frame_name_id first = *(const frame_name_id *)left, second = *(const frame_name_id *)right;
	const struct share *shares = view->breakdown.of_name;

	return share_compare(&shares[first], &shares[second], view->settings->by_total)
		       ?: strcmp(frame_name_text(view->frame_names, first),
				 frame_name_text(view->frame_names, second));
}

static int weight_width(const struct view *view)
{
	/* A smaller size may take more room than the total does. */
	return MAX((int)strlen(show_weight(view_event(view), view->breakdown.weight).text),
		   event_weighs_bytes(view_event(view)) ? 9 : 7);
}

static void print_table(const struct view *view, const frame_name_id *ids, size_t count)
{
	const struct page *page = view->page;
	int counts = weight_width(view), files = 0, used;

	for (size_t i = 0;
	     i < count && !profile_is_folded(view->input->profile) && page->width >= 70; i++) {
		int width = text_width(frame_name_file(view->frame_names, ids[i]));

		files = MAX(files, MAX(width, 4));
	}
	files = MIN(files, MIN(FILE_WIDTH_MAX, page->width / 5));
	printf("\n%s", page->colours->dim);
	used = printf("    Self   Total  %*s  %-*s", counts, event_unit(view_event(view))->title,
		      files ? files + 2 : 0, files ? "File" : "");
	printf("Function%s\n", page->colours->reset);
	for (size_t i = 0; i < count; i++) {
		const struct share *share = &view->breakdown.of_name[ids[i]];
		uint64_t weight = view->settings->by_total ? share->total : share->self;

		printf("%8s%8s  %*s  ", show_share(share->self, view->breakdown.weight).text,
		       show_share(share->total, view->breakdown.weight).text, counts,
		       show_weight(view_event(view), weight).text);
		if (files) {
			const char *file = frame_name_file(view->frame_names, ids[i]);
			int width;

			fputs(page->colours->dim, stdout);
			width = page_name(page, *file ? file : "-", "", files);
			printf("%s%*s", page->colours->reset, files + 2 - width, "");
		}
		page_name(page, frame_name_text(view->frame_names, ids[i]),
			  frame_name_suffix(view->frame_names, ids[i]), page->width - used);
		putchar('\n');
	}
}

static const char *root_title(enum frame_name_kind kind)
{
	return kind == NAME_CONTAINER ? "Container" : kind == NAME_PROCESS ? "Process" : "Thread";
}

static json_t *roots_json(const struct view *view, const struct call_tree *tree)
{
	const struct call_node *nodes = tree->nodes.items;
	json_t *list = json_array();

	for (uint32_t at = nodes[0].first_child;
	     at && json_array_size(list) < view->settings->limit; at = nodes[at].next_sibling)
		page_append(&list,
			    report_json_weighed(view, nodes[at].key, nodes[at].weight.total));
	return json_pack("{so sI}", "roots", list, "root_count", (json_int_t)tree->nodes.count - 1);
}

static json_t *function_json(const struct view *view, frame_name_id id)
{
	const struct bd_profile *profile = view->input->profile;
	const struct frame_name *name = &view->frame_names->all.items[id];

	return report_json_join(
		report_json_shared(view, id, &view->breakdown.of_name[id]),
		json_pack("{so so}", "binary",
			  report_json_string(profile_module_path(profile, name->module)), "file",
			  report_json_string(profile_string(profile, name->file))));
}

static int print_roots(const struct view *view)
{
	CLEANUP(call_tree_deinit) struct call_tree tree = {0};
	const struct page *page = view->page;
	const struct call_node *nodes;
	int counts = weight_width(view);
	uint32_t node;
	size_t seen = 0;

	if (breakdown_calls(&view->breakdown, 1, &tree))
		return -ENOMEM;
	if (view->json)
		return report_json_add(view, roots_json(view, &tree));
	if (tree.nodes.count <= 2)
		return 0;
	nodes = tree.nodes.items;
	printf("\n%s   Total  %*s  %s%s\n", page->colours->dim, counts,
	       event_unit(view_event(view))->title,
	       root_title(view->frame_names->all.items[nodes[1].key].kind), page->colours->reset);
	for (node = nodes[0].first_child; node && seen < MIN(ROOTS_SHOWN, view->settings->limit);
	     node = nodes[node].next_sibling, seen++) {
		uint64_t weight = nodes[node].weight.total;
		int used = printf("%8s  %*s  ", show_share(weight, view->breakdown.weight).text,
				  counts, show_weight(view_event(view), weight).text);

		page_name(page, frame_name_text(view->frame_names, nodes[node].key), "",
			  page->width - used);
		putchar('\n');
	}
	if (node)
		printf("%*s%sand %s more%s\n", counts + 12, "", page->colours->dim,
		       show_count(tree.nodes.count - 1 - seen).text, page->colours->reset);
	return 0;
}

int report_print_functions(const struct view *view)
{
	const struct frame_names *frame_names = view->frame_names;
	AUTO_FREE frame_name_id *ids = calloc(frame_names->all.count, sizeof(*ids));
	size_t count = 0, shown;

	if (!ids || ((view->json || !profile_is_folded(frame_names->profile)) && print_roots(view)))
		return -ENOMEM;
	for (frame_name_id id = 0; id < frame_names->all.count; id++) {
		const struct share *share = &view->breakdown.of_name[id];

		if (share->self || (share->total && may_be_function(frame_names, id)))
			ids[count++] = id;
	}
	qsort_r(ids, count, sizeof(*ids), compare_frame_names, (void *)view);
	shown = MIN(count, view->settings->limit);
	if (view->json)
		return report_json_add(view,
				       json_pack("{so sI}", "functions",
						 page_list(i, shown, function_json(view, ids[i])),
						 "function_count", (json_int_t)count));
	print_table(view, ids, shown);
	if (shown < count)
		printf("%*s%sand %s more (--limit)%s\n", weight_width(view) + 20, "",
		       view->page->colours->dim, show_count(count - shown).text,
		       view->page->colours->reset);
	return 0;
}
