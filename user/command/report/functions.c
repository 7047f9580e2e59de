/* The table of the hottest functions, and finding a function by what a user typed. */
#include <fnmatch.h>
#include <stdio.h>

#include "base/error.h"
#include "base/spelling.h"
#include "base/text.h"
#include "base/writer.h"
#include "command/report/report.h"

#define ROOTS_SHOWN 8
#define FILE_WIDTH_MAX 24
#define CANDIDATES_SHOWN 5

static int compare_labels(const void *left, const void *right, void *context)
{
	const struct view *view = context;
	label_id first = *(const label_id *)left, second = *(const label_id *)right;
	const struct share *shares = view->breakdown.of_label;

	return share_compare(&shares[first], &shares[second], view->settings->by_total)
		       ?: strcmp(label_name(view->labels, first), label_name(view->labels, second));
}

static int weight_width(const struct view *view)
{
	return MAX((int)strlen(show_weight(view_event(view), view->breakdown.weight).text), 7);
}

static const char *weight_title(const struct view *view)
{
	return view_event(view)->unit == UNIT_MICROSECONDS ? "Time" : "Samples";
}

static void print_table(const struct view *view, const label_id *ids, size_t count)
{
	const struct page *page = view->page;
	int counts = weight_width(view), files = 0, used;

	for (size_t i = 0; i < count && view->input->whole.start && page->width >= 70; i++) {
		int width = page_measure(page, label_file(view->labels, ids[i]));

		files = MAX(files, MAX(width, 4));
	}
	files = MIN(files, MIN(FILE_WIDTH_MAX, page->width / 5));
	printf("\n%s", page->colours->dim);
	used = printf("    Self   Total  %*s  %-*s", counts, weight_title(view),
		      files ? files + 2 : 0, files ? "File" : "");
	printf("Function%s\n", page->colours->reset);
	for (size_t i = 0; i < count; i++) {
		const struct share *share = &view->breakdown.of_label[ids[i]];
		uint64_t weight = view->settings->by_total ? share->total : share->self;

		printf("%8s%8s  %*s  ", show_share(share->self, view->breakdown.weight).text,
		       show_share(share->total, view->breakdown.weight).text, counts,
		       show_weight(view_event(view), weight).text);
		if (files) {
			const char *file = label_file(view->labels, ids[i]);
			int width;

			fputs(page->colours->dim, stdout);
			width = page_name(page, *file ? file : "-", "", files);
			printf("%s%*s", page->colours->reset, files + 2 - width, "");
		}
		page_name(page, label_name(view->labels, ids[i]),
			  label_suffix(view->labels, ids[i]), page->width - used);
		putchar('\n');
	}
}

static const char *root_title(enum label_kind kind)
{
	return kind == LABEL_CONTAINER ? "Container" : kind == LABEL_PROCESS ? "Process" : "Thread";
}

static int print_roots(const struct view *view)
{
	CLEANUP(weighted_tree_deinit) struct weighted_tree tree = {0};
	const struct page *page = view->page;
	const struct path_node *nodes;
	int counts = weight_width(view);
	uint32_t node;
	size_t seen = 0;

	if (breakdown_calls(&view->breakdown, 1, &tree))
		return -ENOMEM;
	if (tree.paths.nodes.count <= 2)
		return 0;
	nodes = tree.paths.nodes.items;
	printf("\n%s   Total  %*s  %s%s\n", page->colours->dim, counts, weight_title(view),
	       root_title(view->labels->all.items[nodes[1].key].kind), page->colours->reset);
	for (node = nodes[0].first_child; node && seen < MIN(ROOTS_SHOWN, view->settings->limit);
	     node = nodes[node].next_sibling, seen++) {
		uint64_t weight = tree.of_node.items[node].total;
		int used = printf("%8s  %*s  ", show_share(weight, view->breakdown.weight).text,
				  counts, show_weight(view_event(view), weight).text);

		page_name(page, label_name(view->labels, nodes[node].key), "", page->width - used);
		putchar('\n');
	}
	if (node)
		printf("%*s%sand %s more%s\n", counts + 12, "", page->colours->dim,
		       show_count(tree.paths.nodes.count - 1 - seen).text, page->colours->reset);
	return 0;
}

/* What stands first in another tool's folded stacks may be a function. */
static bool may_be_function(const struct labels *labels, label_id id)
{
	return label_is_function(labels, id) ||
	       (!labels->profile->info.start && labels->all.items[id].kind == LABEL_THREAD);
}

int report_print_functions(const struct view *view)
{
	const struct labels *labels = view->labels;
	AUTO_FREE label_id *ids = calloc(labels->all.count, sizeof(*ids));
	size_t count = 0, shown;

	if (!ids || (view->input->whole.start && print_roots(view)))
		return -ENOMEM;
	for (label_id id = 0; id < labels->all.count; id++) {
		const struct share *share = &view->breakdown.of_label[id];

		if (share->self || (share->total && may_be_function(labels, id)))
			ids[count++] = id;
	}
	qsort_r(ids, count, sizeof(*ids), compare_labels, (void *)view);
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

static bool matches(const struct labels *labels, label_id id, const char *wanted, enum match how)
{
	const char *name = label_name(labels, id);

	if (how == MATCH_GLOB)
		return fnmatch(wanted, name, 0) == 0;
	if (how == MATCH_PART)
		return strstr(name, wanted);
	return text_starts_with(wanted, name) &&
	       (!wanted[strlen(name)] ||
		strcmp(wanted + strlen(name), label_suffix(labels, id)) == 0);
}

static int fail_ambiguous(const struct labels *labels, const char *wanted, const bool *chosen,
			  struct bd_error *error)
{
	CLEANUP(writer_deinit) struct writer list = writer_to_memory();
	size_t count = 0;

	for (label_id id = 0; id < labels->all.count; id++) {
		if (chosen[id] && count++ < CANDIDATES_SHOWN)
			writer_printf(&list, "%.60s, ", label_name(labels, id));
	}
	return fail(
		error, -EINVAL,
		"'%s' is part of %zu functions' names: %.*s%schoose one, or give '*%s*' for all",
		wanted, count, (int)list.buffer.count, list.buffer.items,
		count > CANDIDATES_SHOWN ? "and more; " : "so ", wanted);
}

int report_choose_functions(const struct labels *labels, const char *wanted, bool *chosen,
			    struct bd_error *error)
{
	struct spelling spelling = spelling_of(wanted);

	for (enum match how = 0; how < MATCHES; how++) {
		string_id name = 0;
		bool several = false;

		for (label_id id = 0; id < labels->all.count; id++) {
			chosen[id] =
				may_be_function(labels, id) && matches(labels, id, wanted, how);
			several |= chosen[id] && name && name != labels->all.items[id].name;
			name = chosen[id] ? labels->all.items[id].name : name;
		}
		if (how == MATCH_PART && several)
			return fail_ambiguous(labels, wanted, chosen, error);
		if (name)
			return 0;
	}
	for (label_id id = 0; id < labels->all.count; id++)
		spelling_offer(&spelling, label_name(labels, id));
	if (spelling.nearest)
		return fail(error, -ENOENT,
			    "no sample holds a function called '%s': did you mean '%s'?", wanted,
			    spelling.nearest);
	return fail(error, -ENOENT,
		    "no sample holds a function called '%s': `--sort total` lists the main ones",
		    wanted);
}
