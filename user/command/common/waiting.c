#include "command/common/waiting.h"

#include "analysis/blame.h"
#include "base/text.h"
#include "command/common/units.h"
#include "profile/idle.h"

#define IDLE_NOTED_SHARE 0.1

int waiting_print_idle(const struct page *page, const struct bd_profile *profile, uint16_t event)
{
	uint64_t all = 0, of_idle = 0;

	if (!event_weighs_time(&profile->events.items[event]))
		return 0;

	AUTO_FREE bool *idle = profile_idle_tasks(profile, 0, 0);

	if (!idle)
		return -ENOMEM;
	vec_for_each(sample, &profile->samples) {
		all += sample->event == event ? sample->weight : 0;
		of_idle += sample->event == event && idle[sample->task] ? sample->weight : 0;
	}
	if (of_idle < all && (double)of_idle >= IDLE_NOTED_SHARE * (double)all)
		page_row(page, "Idle", "",
			 "%s is in threads that only waited for work: `report --threads active` "
			 "leaves them out",
			 show_share(of_idle, all).text);
	return 0;
}

struct blame_table {
	const struct page *page;
	const struct frame_names *frame_names;
	const struct profile_event *event;
	const struct call_node *nodes;
	uint64_t by_threads;
};

/* Returns the columns that it has used. */
static int print_row(const struct blame_table *table, const struct call_node *node,
		     const char *share, const char *before)
{
	const struct page *page = table->page;
	int used = fprintf(page->out, "%8s %11s  %s", share,
			   show_weight(table->event, node->weight.total).text, before);

	return used + page_name(page, frame_name_text(table->frame_names, node->key),
				frame_name_suffix(table->frame_names, node->key),
				page->width - used);
}

/* The waiters are those of the function's main thread, which is named beside it. */
static void print_culprit(const struct blame_table *table, const struct call_node *node,
			  size_t waiters)
{
	const struct page *page = table->page;
	const struct call_node *nodes = table->nodes, *thread = &nodes[node->first_child];
	bool is_thread = blames_thread(table->frame_names, node);
	int used = print_row(
		table, node,
		is_thread ? show_share(node->weight.total, table->by_threads).text : "-", "");
	const char *others = thread->next_sibling ? " and others" : "";

	fputs(page->colours->dim, page->out);
	if (thread->key != node->key && page->width - used > 30) {
		used += fprintf(page->out, "  ");
		page_name(page, frame_name_text(table->frame_names, thread->key), others,
			  page->width - used);
	}
	fputc('\n', page->out);
	for (uint32_t at = thread->first_child; at && waiters--; at = nodes[at].next_sibling) {
		print_row(table, &nodes[at], "", "  waited in ");
		fputc('\n', page->out);
	}
	fputs(page->colours->reset, page->out);
}

int waiting_print_blame(const struct page *page, const struct frame_names *frame_names,
			uint16_t event, size_t limit, size_t waiters)
{
	CLEANUP(call_tree_deinit) struct call_tree tree = {0};
	size_t count = 0;

	if (blame_tree(frame_names, event, &tree))
		return -ENOMEM;

	const struct call_node *nodes = tree.nodes.items;
	struct blame_table table = {page, frame_names, &frame_names->profile->events.items[event],
				    .nodes = nodes};

	for (uint32_t at = nodes[0].first_child; at; at = nodes[at].next_sibling)
		table.by_threads +=
			blames_thread(frame_names, &nodes[at]) ? nodes[at].weight.total : 0;
	if (nodes[0].first_child)
		fprintf(page->out, "\n%s   Share %11s  Made others wait%s\n", page->colours->dim,
			event_unit(table.event)->title, page->colours->reset);
	for (uint32_t at = nodes[0].first_child; at; at = nodes[at].next_sibling) {
		if (count++ < limit || !blames_thread(frame_names, &nodes[at]))
			print_culprit(&table, &nodes[at], waiters);
	}
	return (int)count;
}
