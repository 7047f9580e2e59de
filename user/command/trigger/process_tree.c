#include "command/trigger/process_tree.h"

#include "base/file.h"
#include "base/proc.h"

#define PF_EXITING 4

struct tree_process {
	int parent;
	bool is_member, has_ended;
	uint64_t first_seen, last_seen; /* in readings */
	uint64_t ticks;
};

void process_tree_init(struct process_tree *tree, int root, bool no_children)
{
	*tree = (struct process_tree){.root = root, .no_children = no_children};
}

static void read_stat(struct process_tree *tree, int pid, struct tree_process *process)
{
	struct proc_stat stat;

	if (!proc_stat_of(pid, &stat))
		return;
	process->last_seen = tree->readings;
	process->parent = stat.parent;
	process->ticks = stat.own_ticks + (tree->no_children ? 0 : stat.reaped_ticks);
	if ((stat.flags & PF_EXITING) && !process->has_ended) {
		process->has_ended = true;
		tree->shrank |= process->is_member;
	}
}

static void visit(struct process_tree *tree, int pid)
{
	struct tree_process *process = map_get(&tree->processes, pid);

	if (process && !process->is_member) {
		process->last_seen = tree->readings;
		return;
	}
	if (!process) {
		process = calloc(1, sizeof(*process));
		if (!process || map_put(&tree->processes, pid, process)) {
			free(process);
			return;
		}
		process->first_seen = tree->readings;
		process->is_member = pid == tree->root && tree->readings == 1;
	}
	read_stat(tree, pid, process);
}

static void visit_all(struct process_tree *tree)
{
	CLEANUP(close_directory) DIR *proc = opendir("/proc");

	for (uint32_t pid; (pid = proc_next_id(proc));)
		visit(tree, (int)pid);
}

/* A member stays one when its parent ends. True if any joined. */
static bool add_new_members(struct process_tree *tree)
{
	bool grew = false;

	map_for_each(entry, &tree->processes) {
		struct tree_process *process = entry->value;
		const struct tree_process *parent;

		if (process->is_member || process->first_seen != tree->readings)
			continue;
		parent = map_get(&tree->processes, process->parent);
		process->is_member = parent && parent->is_member;
		grew |= process->is_member;
	}
	return grew;
}

static bool forget_if_gone(void *value, void *context)
{
	struct process_tree *tree = context;
	struct tree_process *process = value;

	if (process->last_seen == tree->readings)
		return false;
	tree->shrank |= process->is_member && !process->has_ended;
	free(process);
	return true;
}

double process_tree_cpu_seconds(struct process_tree *tree)
{
	uint64_t ticks = 0;

	tree->readings++;
	tree->shrank = false;
	if (tree->no_children)
		visit(tree, tree->root);
	else
		visit_all(tree);
	while (add_new_members(tree))
		;
	map_remove_if(&tree->processes, forget_if_gone, tree);
	map_for_each(entry, &tree->processes) {
		const struct tree_process *process = entry->value;

		ticks += process->is_member ? process->ticks : 0;
	}
	return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}

void process_tree_deinit(struct process_tree *tree)
{
	map_for_each(entry, &tree->processes)
		free(entry->value);
	map_deinit(&tree->processes);
}
