#include "cli/top_table.h"

#include <stdio.h>

#include "base/text.h"
#include "base/util.h"

/* Callers with less of the function's weight than one part in this many are left out. */
#define CALLER_PARTS 200
#define FORKS_MAX 63

struct builder {
	struct top_table *table;
	const struct top_query *query;
	const struct labels *labels;
	const struct bd_profile *profile;
	total_list totals; /* that pass the filters */
	label_path path;
	struct share *of_label;
	size_t *seen; /* by label: the last total that held it, so that recursion counts once */
};

int top_snapshot_init(struct top_snapshot *snapshot, struct bd_profile *profile)
{
	/* A wait is dated at its end, and only its part within the window is now. */
	vec_for_each(sample, &profile->samples) {
		uint64_t room = sample->time - MIN(sample->time, profile->info.start);

		if (profile->events.items[sample->event].unit == UNIT_MICROSECONDS)
			sample->weight = MIN(sample->weight, room / NS_PER_US);
	}
	snapshot->profile = profile;
	return labels_init(&snapshot->labels, profile, BD_GROUP_CONTAINER, false);
}

void top_snapshot_deinit(struct top_snapshot *snapshot)
{
	if (snapshot->profile)
		labels_deinit(&snapshot->labels);
	bd_profile_destroy(TAKE(snapshot->profile));
}

static void builder_deinit(struct builder *builder)
{
	totals_free(&builder->totals);
	label_path_free(&builder->path);
	free(builder->of_label);
	free(builder->seen);
}

static label_id container_of_task(const struct builder *builder, uint32_t task)
{
	return labels_of_task(builder->labels, task).items[0];
}

static string_id process_name(const struct profile_task *task)
{
	return task->process_name ?: task->comm;
}

/* A list from which a filter is chosen is not narrowed by that filter. */
static bool task_passes(const struct builder *builder, uint32_t index)
{
	const struct profile_task *task = &builder->profile->tasks.items[index];
	const struct top_query *query = builder->query;
	const char *container = label_name(builder->labels, container_of_task(builder, index));

	if (*query->container.name && query->list != TOP_CONTAINERS &&
	    strcmp(query->container.name, container) != 0)
		return false;
	if (!*query->process.name || query->list == TOP_PROCESSES)
		return true;
	if (query->process.id)
		return task->pid == query->process.id;
	return !strcmp(query->process.name, profile_string(builder->profile, process_name(task)));
}

static bool is_kernel(const struct labels *labels, label_id id)
{
	return labels->all.items[id].kind == LABEL_KERNEL;
}

/* A kernel thread has no other frames, and keeps them. */
static void fold_kernel(const struct labels *labels, label_path *path)
{
	size_t count = path->count;

	while (count && is_kernel(labels, path->items[count - 1]))
		count--;
	if (count && label_is_function(labels, path->items[count - 1]))
		path->count = count;
}

static int add_total(struct builder *builder, const struct total *total, size_t serial)
{
	struct top_table *table = builder->table;
	label_path *path = &builder->path;
	label_id container = container_of_task(builder, total->task);
	bool unknown = false;

	path->count = 0;
	if (labels_append_stack(builder->labels, total->stack, path))
		return -ENOMEM;
	if (table->kernel_is_folded)
		fold_kernel(builder->labels, path);
	vec_for_each(label, path) {
		if (builder->seen[*label] != serial)
			builder->of_label[*label].total += total->weight;
		builder->seen[*label] = serial;
		unknown |= builder->labels->all.items[*label].kind == LABEL_UNKNOWN;
	}
	if (path->count)
		builder->of_label[path->items[path->count - 1]].self += total->weight;
	builder->of_label[container].self += total->weight;
	builder->of_label[container].total += total->weight;
	table->weight += total->weight;
	table->samples += total->samples;
	table->unknown += unknown ? total->samples : 0;
	table->truncated += builder->profile->stacks.items[total->stack].cut ? total->samples : 0;
	return 0;
}

static int add_totals(struct builder *builder)
{
	size_t kept = 0, count = builder->labels->all.count;

	builder->of_label = calloc(count, sizeof(*builder->of_label));
	builder->seen = calloc(count, sizeof(*builder->seen));
	if (!builder->of_label || !builder->seen || totals_sum(builder->profile, &builder->totals))
		return -ENOMEM;
	vec_for_each(total, &builder->totals) {
		if (total->event != builder->query->event || !total->weight ||
		    !task_passes(builder, total->task))
			continue;
		builder->totals.items[kept++] = *total;
		if (add_total(builder, total, kept))
			return -ENOMEM;
	}
	builder->totals.count = kept;
	return 0;
}

static struct top_row row_of_label(const struct builder *builder, label_id id, struct share share)
{
	const struct label *label = &builder->labels->all.items[id];
	string_id path = builder->profile->modules.items[label->module].path;
	const char *file = path_base(profile_string(builder->profile, path));

	return (struct top_row){
		.name = label_name(builder->labels, id),
		.suffix = label_suffix(builder->labels, id),
		.file = text_starts_with(file, "[kernel") ? "[kernel]"
			: *file				  ? file
							  : "-",
		.id = label->kind,
		.share = share,
		.is_kernel = label->kind == LABEL_KERNEL,
		.is_function = label_is_function(builder->labels, id),
	};
}

static int add_if_sought(struct builder *builder, struct top_row row)
{
	const char *sought = builder->query->search;
	char pid[16] = "";

	if (builder->query->list == TOP_PROCESSES && row.id)
		snprintf(pid, sizeof(pid), "%u", row.id);
	if (strcasestr(row.name, sought) || strcasestr(row.file, sought) ||
	    text_starts_with(pid, sought))
		return vec_push(&builder->table->rows, row);
	return 0;
}

static int list_labels(struct builder *builder)
{
	const struct labels *labels = builder->labels;
	int err = 0;

	for (label_id id = 0; id < labels->all.count && !err; id++) {
		bool belongs = builder->query->list == TOP_CONTAINERS
				       ? labels->all.items[id].kind == LABEL_CONTAINER
				       : label_is_function(labels, id);

		if (belongs && builder->of_label[id].total)
			err = add_if_sought(builder,
					    row_of_label(builder, id, builder->of_label[id]));
	}
	return err;
}

static int compare_processes(const void *left, const void *right, void *context)
{
	const struct profile_task *tasks = context, *a = &tasks[((const struct total *)left)->task],
				  *b = &tasks[((const struct total *)right)->task];

	return COMPARE(process_name(a), process_name(b)) ?: COMPARE(a->pid, b->pid);
}

/* A row for each process, and one more for each name that several have. */
static int list_processes(struct builder *builder)
{
	const struct bd_profile *profile = builder->profile;
	const struct total *totals = builder->totals.items;
	struct top_row one = {.suffix = "", .processes = 1}, all = {.suffix = "", .file = ""};
	size_t count = builder->totals.count;
	int err = 0;

	if (count)
		qsort_r(builder->totals.items, count, sizeof(*totals), compare_processes,
			profile->tasks.items);
	for (size_t i = 0; i < count && !err; i++) {
		const struct profile_task *task = &profile->tasks.items[totals[i].task];
		const struct profile_task *next =
			i + 1 < count ? &profile->tasks.items[totals[i + 1].task] : NULL;
		bool name_goes_on = next && process_name(next) == process_name(task);

		one.share.self = one.share.total += totals[i].weight;
		all.share.self = all.share.total += totals[i].weight;
		if (name_goes_on && next->pid == task->pid)
			continue;
		one.name = all.name = profile_string(profile, process_name(task));
		one.file = label_name(builder->labels, container_of_task(builder, totals[i].task));
		one.id = task->pid;
		err = add_if_sought(builder, one);
		one.share.total = 0;
		all.processes++;
		if (name_goes_on)
			continue;
		if (!err && all.processes > 1)
			err = add_if_sought(builder, all);
		all.share.total = all.processes = 0;
	}
	return err;
}

/* The node itself or its first later sibling that deserves a row; 0 if there is none. */
static uint32_t next_caller(const struct builder *builder, const struct weighted_tree *tree,
			    uint32_t node)
{
	const struct path_node *nodes = tree->paths.nodes.items;

	while (node && builder->labels->all.items[nodes[node].key].kind == LABEL_CONTAINER)
		node = nodes[node].next_sibling;
	return tree->of_node.items[node].total >= tree->of_node.items[0].total / CALLER_PARTS ? node
											      : 0;
}

/* Only a fork indents, so a long line of single callers stays readable. */
static int add_callers(struct builder *builder, const struct weighted_tree *tree, uint32_t node,
		       struct top_row place)
{
	const struct path_node *nodes = tree->paths.nodes.items;
	uint32_t caller, next;
	int err;

	for (;; node = caller, place.starts_branch = false) {
		struct top_row row =
			row_of_label(builder, nodes[node].key, tree->of_node.items[node]);

		row.depth = place.depth;
		row.open_forks = place.open_forks;
		row.starts_branch = place.starts_branch;
		err = vec_push(&builder->table->rows, row);
		caller = next_caller(builder, tree, nodes[node].first_child);
		if (err || !caller || next_caller(builder, tree, nodes[caller].next_sibling))
			break;
	}
	for (; !err && caller && place.depth < FORKS_MAX; caller = next) {
		next = next_caller(builder, tree, nodes[caller].next_sibling);
		err = add_callers(builder, tree, caller,
				  (struct top_row){
					  .depth = place.depth + 1,
					  .open_forks = place.open_forks | (uint64_t)(next != 0)
										   << place.depth,
					  .starts_branch = true,
				  });
	}
	return err;
}

static int list_callers(struct builder *builder)
{
	const struct labels *labels = builder->labels;
	const struct breakdown breakdown = {.labels = labels, .totals = builder->totals};
	const struct top_key *callee = &builder->query->callee;
	CLEANUP(weighted_tree_deinit) struct weighted_tree tree = {0};
	AUTO_FREE bool *chosen = calloc(labels->all.count, sizeof(*chosen));

	if (!chosen)
		return -ENOMEM;
	for (label_id id = 0; id < labels->all.count; id++)
		chosen[id] = labels->all.items[id].kind == callee->id &&
			     strcmp(label_name(labels, id), callee->name) == 0;
	if (breakdown_callers(&breakdown, chosen, &tree))
		return -ENOMEM;

	uint32_t root = tree.paths.nodes.items[0].first_child;

	return root ? add_callers(builder, &tree, root, (struct top_row){0}) : 0;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct top_row *a = left, *b = right;
	enum top_order order = *(const enum top_order *)context;
	int by_self = COMPARE(b->share.self, a->share.self);
	int by_total = COMPARE(b->share.total, a->share.total);
	int by_name = strcmp(a->name, b->name) ?: COMPARE(a->id, b->id);

	if (order == TOP_BY_NAME)
		return by_name;
	return (order == TOP_BY_SELF ? by_self ?: by_total : by_total ?: by_self) ?: by_name;
}

int top_table_fill(struct top_table *table, const struct top_snapshot *snapshot,
		   const struct top_query *query)
{
	const struct bd_profile *profile = snapshot->profile;
	CLEANUP(builder_deinit)
	struct builder builder = {
		.table = table, .query = query, .labels = &snapshot->labels, .profile = profile};
	enum top_order order = query->order;
	int err;

	top_table_deinit(table);
	if (!profile)
		return 0;
	table->event = &profile->events.items[query->event];
	table->span_ns = profile->info.end - profile->info.start;
	table->kernel_is_folded = query->kernel ? query->kernel == TOP_KERNEL_FOLDED
						: table->event->unit == UNIT_MICROSECONDS;
	err = add_totals(&builder);
	if (err || query->list == TOP_CALLERS)
		return err ?: list_callers(&builder);
	err = query->list == TOP_PROCESSES ? list_processes(&builder) : list_labels(&builder);
	if (table->rows.count)
		qsort_r(table->rows.items, table->rows.count, sizeof(*table->rows.items),
			compare_rows, &order);
	return err;
}

void top_table_deinit(struct top_table *table)
{
	vec_free(&table->rows);
	*table = (struct top_table){0};
}

struct top_key top_row_key(const struct top_row *row)
{
	struct top_key key = {.id = row->id};

	snprintf(key.name, sizeof(key.name), "%s", row->name);
	return key;
}
