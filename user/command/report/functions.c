/* The table of the hottest functions, and finding a function by what a user typed. */
#include <fnmatch.h>

#include "base/error.h"
#include "base/spelling.h"
#include "base/text.h"
#include "base/writer.h"
#include "command/report/report.h"

#define ROOTS_SHOWN 8
#define FILE_WIDTH_MAX 24
#define CANDIDATES_SHOWN 5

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

	for (size_t i = 0; i < count && view->input->whole.start && page->width >= 70; i++) {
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

/* What stands first in another tool's folded stacks may be a function. */
static bool may_be_function(const struct frame_names *frame_names, frame_name_id id)
{
	return frame_name_is_function(frame_names, id) ||
	       (!frame_names->profile->info.start &&
		frame_names->all.items[id].kind == NAME_THREAD);
}

int report_print_functions(const struct view *view)
{
	const struct frame_names *frame_names = view->frame_names;
	AUTO_FREE frame_name_id *ids = calloc(frame_names->all.count, sizeof(*ids));
	size_t count = 0, shown;

	if (!ids || (view->input->whole.start && print_roots(view)))
		return -ENOMEM;
	for (frame_name_id id = 0; id < frame_names->all.count; id++) {
		const struct share *share = &view->breakdown.of_name[id];

		if (share->self || (share->total && may_be_function(frame_names, id)))
			ids[count++] = id;
	}
	qsort_r(ids, count, sizeof(*ids), compare_frame_names, (void *)view);
	shown = MIN(count, view->settings->limit);
	print_table(view, ids, shown);
	if (shown < count)
		printf("%*s%sand %s more (--limit)%s\n", weight_width(view) + 20, "",
		       view->page->colours->dim, show_count(count - shown).text,
		       view->page->colours->reset);
	return 0;
}

enum match {
	MATCH_EXACT,
	MATCH_GLOB,
	MATCH_PART,
	MATCHES,
};

static bool matches(const struct frame_names *frame_names, frame_name_id id, const char *wanted,
		    enum match how)
{
	const char *name = frame_name_text(frame_names, id);

	if (how == MATCH_GLOB)
		return fnmatch(wanted, name, 0) == 0;
	if (how == MATCH_PART)
		return strstr(name, wanted);
	return text_starts_with(wanted, name) &&
	       (!wanted[strlen(name)] ||
		strcmp(wanted + strlen(name), frame_name_suffix(frame_names, id)) == 0);
}

static int fail_ambiguous(const struct frame_names *frame_names, const char *wanted,
			  const bool *chosen, struct bd_error *error)
{
	CLEANUP(writer_deinit) struct writer list = writer_to_memory();
	size_t count = 0;

	for (frame_name_id id = 0; id < frame_names->all.count; id++) {
		if (chosen[id] && count++ < CANDIDATES_SHOWN)
			writer_printf(&list, "%.60s, ", frame_name_text(frame_names, id));
	}
	return fail(
		error, -EINVAL,
		"'%s' is part of %zu functions' names: %.*s%schoose one, or give '*%s*' for all",
		wanted, count, (int)list.buffer.count, list.buffer.items,
		count > CANDIDATES_SHOWN ? "and more; " : "so ", wanted);
}

int report_choose_functions(const struct frame_names *frame_names, const char *wanted, bool *chosen,
			    struct bd_error *error)
{
	struct spelling spelling = spelling_of(wanted);

	for (enum match how = 0; how < MATCHES; how++) {
		string_id name = 0;
		bool several = false;

		for (frame_name_id id = 0; id < frame_names->all.count; id++) {
			chosen[id] = may_be_function(frame_names, id) &&
				     matches(frame_names, id, wanted, how);
			several |= chosen[id] && name && name != frame_names->all.items[id].name;
			name = chosen[id] ? frame_names->all.items[id].name : name;
		}
		if (how == MATCH_PART && several)
			return fail_ambiguous(frame_names, wanted, chosen, error);
		if (name)
			return 0;
	}
	for (frame_name_id id = 0; id < frame_names->all.count; id++)
		spelling_offer(&spelling, frame_name_text(frame_names, id));
	if (spelling.nearest)
		return fail(error, -ENOENT,
			    "no sample holds a function called '%s': did you mean '%s'?", wanted,
			    spelling.nearest);
	return fail(error, -ENOENT,
		    "no sample holds a function called '%s': `--sort total` lists the main ones",
		    wanted);
}
