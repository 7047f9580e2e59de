#include "command/top/table.h"

#include <stdio.h>

#include "base/text.h"
#include "profile/clip.h"

/* Callers with less of the function's weight than one part in this many are left out. */
#define CALLER_PARTS 200
#define FORKS_MAX 63

struct row_builder {
	struct top_table *table;
	const struct top_query *query;
	const struct frame_names *frame_names;
	const struct bd_profile *profile;
	struct breakdown *breakdown; /* of the tasks that pass the filters */
};

int top_snapshot_init(struct top_snapshot *snapshot, struct bd_profile *profile)
{
	profile_clip_waits(profile, profile->info.start, 0);
	snapshot->profile = profile;
	return frame_names_init(&snapshot->frame_names, profile, BD_GROUP_CONTAINER, false);
}

void top_snapshot_deinit(struct top_snapshot *snapshot)
{
	if (snapshot->profile)
		frame_names_deinit(&snapshot->frame_names);
	bd_profile_destroy(TAKE(snapshot->profile));
}

static frame_name_id container_of_task(const struct row_builder *builder, uint32_t task)
{
	return frame_names_of_task(builder->frame_names, task).items[0];
}

static string_id process_name(const struct profile_task *task)
{
	return task->process_name ?: task->comm;
}

/* A list from which a filter is chosen is not narrowed by that filter. */
static bool task_passes(const struct row_builder *builder, uint32_t index)
{
	const struct profile_task *task = &builder->profile->tasks.items[index];
	const struct top_query *query = builder->query;
	const char *container =
		frame_name_text(builder->frame_names, container_of_task(builder, index));

	if (*query->container.name && query->list != TOP_CONTAINERS &&
	    strcmp(query->container.name, container) != 0)
		return false;
	if (!*query->process.name || query->list == TOP_PROCESSES)
		return true;
	if (query->process.id)
		return task->pid == query->process.id;
	return !strcmp(query->process.name, profile_string(builder->profile, process_name(task)));
}

static bool holds_unmapped_frame(const struct bd_profile *profile, uint32_t index)
{
	const struct profile_stack *stack = &profile->stacks.items[index];
	const uint32_t *frames = profile_stack_frames(profile, stack);

	for (size_t i = 0; i < stack->depth; i++) {
		if (profile->frames.items[frames[i]].kind == FRAME_UNKNOWN)
			return true;
	}
	return false;
}

static int add_totals(struct row_builder *builder)
{
	const struct bd_profile *profile = builder->profile;
	AUTO_FREE bool *kept = calloc(profile->tasks.count + 1, sizeof(*kept));
	struct top_table *table = builder->table;

	if (!kept)
		return -ENOMEM;
	for (size_t task = 0; task < profile->tasks.count; task++)
		kept[task] = task_passes(builder, task);
	if (breakdown_init_tasks(builder->breakdown, builder->frame_names, builder->query->event,
				 kept, table->kernel_is_folded) ||
	    breakdown_quality(profile, builder->query->event, kept, &table->quality))
		return -ENOMEM;
	table->weight = builder->breakdown->weight;
	vec_for_each(total, &builder->breakdown->totals)
		table->unknown += holds_unmapped_frame(profile, total->stack) ? total->samples : 0;
	return 0;
}

static struct top_row row_of_name(const struct row_builder *builder, frame_name_id id,
				  struct share share)
{
	const struct frame_name *frame_name = &builder->frame_names->all.items[id];
	const char *file = frame_name_file(builder->frame_names, id);

	return (struct top_row){
		.name = frame_name_text(builder->frame_names, id),
		.suffix = frame_name_suffix(builder->frame_names, id),
		.file = *file ? file : "-",
		.id = frame_name->kind,
		.share = share,
		.is_kernel = frame_name->kind == NAME_KERNEL,
		.is_function = frame_name_is_function(builder->frame_names, id),
	};
}

static int add_if_sought(struct row_builder *builder, struct top_row row)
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

/* A kernel thread has no caller to fold its time into, so it keeps its innermost function. */
static bool belongs_in_list(const struct row_builder *builder, frame_name_id id)
{
	uint8_t kind = builder->frame_names->all.items[id].kind;

	if (builder->query->list == TOP_CONTAINERS)
		return kind == NAME_CONTAINER;
	if (kind == NAME_KERNEL && builder->table->kernel_is_folded)
		return builder->breakdown->of_name[id].self;
	return frame_name_is_function(builder->frame_names, id);
}

static int list_frame_names(struct row_builder *builder)
{
	int err = 0;

	for (frame_name_id id = 0; id < builder->frame_names->all.count && !err; id++) {
		struct share share = builder->breakdown->of_name[id];

		if (builder->query->list == TOP_CONTAINERS)
			share.self = share.total;
		if (share.total && belongs_in_list(builder, id))
			err = add_if_sought(builder, row_of_name(builder, id, share));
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
static int list_processes(struct row_builder *builder)
{
	const struct bd_profile *profile = builder->profile;
	const struct total *totals = builder->breakdown->totals.items;
	struct top_row one = {.suffix = "", .processes = 1}, all = {.suffix = "", .file = ""};
	size_t count = builder->breakdown->totals.count;
	int err = 0;

	if (count)
		qsort_r(builder->breakdown->totals.items, count, sizeof(*totals), compare_processes,
			profile->tasks.items);
	for (size_t i = 0; i < count && !err; i++) {
		const struct profile_task *task = &profile->tasks.items[totals[i].task];
		const struct profile_task *next =
			&profile->tasks.items[totals[MIN(i + 1, count - 1)].task];
		bool name_goes_on = i + 1 < count && process_name(next) == process_name(task);

		one.share.self = one.share.total += totals[i].weight;
		all.share.self = all.share.total += totals[i].weight;
		if (name_goes_on && next->pid == task->pid)
			continue;
		one.name = all.name = profile_string(profile, process_name(task));
		one.file = frame_name_text(builder->frame_names,
					   container_of_task(builder, totals[i].task));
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
static uint32_t next_caller(const struct row_builder *builder, const struct call_tree *tree,
			    uint32_t node)
{
	const struct call_node *nodes = tree->nodes.items;

	while (node && builder->frame_names->all.items[nodes[node].key].kind == NAME_CONTAINER)
		node = nodes[node].next_sibling;
	return nodes[node].weight.total >= nodes[0].weight.total / CALLER_PARTS ? node : 0;
}

/* Only a fork indents, so a long line of single callers stays readable. */
static int add_callers(struct row_builder *builder, const struct call_tree *tree, uint32_t node,
		       struct top_row place)
{
	const struct call_node *nodes = tree->nodes.items;
	uint32_t caller, next;
	int err;

	for (;; node = caller, place.starts_branch = false) {
		struct top_row row = row_of_name(builder, nodes[node].key, nodes[node].weight);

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

static int list_callers(struct row_builder *builder)
{
	const struct frame_names *frame_names = builder->frame_names;
	const struct top_key *callee = &builder->query->callee;
	CLEANUP(call_tree_deinit) struct call_tree tree = {0};
	AUTO_FREE bool *chosen = calloc(frame_names->all.count, sizeof(*chosen));

	if (!chosen)
		return -ENOMEM;
	for (frame_name_id id = 0; id < frame_names->all.count; id++)
		chosen[id] = frame_names->all.items[id].kind == callee->id &&
			     strcmp(frame_name_text(frame_names, id), callee->name) == 0;
	if (breakdown_around(builder->breakdown, chosen, true, &tree))
		return -ENOMEM;

	uint32_t root = tree.nodes.items[0].first_child;

	return root ? add_callers(builder, &tree, root, (struct top_row){0}) : 0;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct top_row *a = left, *b = right;
	enum top_order order = *(const enum top_order *)context;
	int by_name = strcmp(a->name, b->name) ?: COMPARE(a->id, b->id);

	if (order == TOP_BY_NAME)
		return by_name;
	return share_compare(&a->share, &b->share, order == TOP_BY_TOTAL) ?: by_name;
}

static void keep_remarks(struct remarks *kept, const struct remarks *all)
{
	for (size_t i = 0; i < all->count && kept->count < REMARKS_MAX; i++) {
		if (*all->items[i].caption || all->items[i].kind == REMARK_FEW_SAMPLES)
			kept->items[kept->count++] = all->items[i];
	}
}

int top_table_fill(struct top_table *table, const struct top_snapshot *snapshot,
		   const struct top_query *query)
{
	const struct bd_profile *profile = snapshot->profile;
	CLEANUP(breakdown_deinit) struct breakdown breakdown = {0};
	struct row_builder builder = {table, query, &snapshot->frame_names, profile, &breakdown};
	enum top_order order = query->order;
	struct remarks remarks;
	int err;

	top_table_deinit(table);
	if (!profile)
		return 0;
	table->event = &profile->events.items[query->event];
	table->span_ns = profile->info.end - profile->info.start;
	table->kernel_is_folded = query->kernel ? query->kernel == TOP_KERNEL_FOLDED
						: frame_names_pass_kernel(profile, query->event);
	remarks_on_event(&remarks, profile, query->event);
	keep_remarks(&table->remarks, &remarks);
	remarks_on_run(&remarks, profile);
	keep_remarks(&table->remarks, &remarks);
	err = add_totals(&builder);
	if (err || query->list == TOP_CALLERS)
		return err ?: list_callers(&builder);
	err = query->list == TOP_PROCESSES ? list_processes(&builder) : list_frame_names(&builder);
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
