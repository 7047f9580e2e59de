#include "command/trigger/process_tree.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/util.h"
#include "container/host.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_OWN_TIMES = 14,
	STAT_REAPED_TIMES = 16,
};

#define PF_EXITING 4

struct relative {
	int parent;
	bool is_member, has_ended;
	uint64_t first_seen, last_seen; /* in readings */
	uint64_t ticks;
};

static void read_stat(struct process_tree *process_tree, int pid, struct relative *process)
{
	int last_field = (process_tree->no_children ? STAT_OWN_TIMES : STAT_REAPED_TIMES) + 1;
	AUTO_FREE char *text = NULL;
	char path[32], *at;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	if (read_file_at(AT_FDCWD, path, 4 * KIB, &text, NULL))
		return;
	at = strrchr(text, ')');
	if (!at || strlen(at) < sizeof(") S "))
		return;
	at += strlen(") S");
	process->last_seen = process_tree->readings;
	process->ticks = 0;
	for (int field = STAT_PARENT; field <= last_field; field++) {
		long long value = strtoll(at, &at, 10);

		if (field == STAT_PARENT)
			process->parent = (int)value;
		else if (field >= STAT_OWN_TIMES)
			process->ticks += value;
		if (field == STAT_FLAGS && (value & PF_EXITING) && !process->has_ended) {
			process->has_ended = true;
			process_tree->shrank |= process->is_member;
		}
	}
}

static void visit(struct process_tree *process_tree, int pid)
{
	struct relative *process = map_get(&process_tree->processes, pid);

	if (process && !process->is_member) {
		process->last_seen = process_tree->readings;
		return;
	}
	if (!process) {
		process = calloc(1, sizeof(*process));
		if (!process || map_put(&process_tree->processes, pid, process)) {
			free(process);
			return;
		}
		process->first_seen = process_tree->readings;
		process->is_member = pid == process_tree->root && process_tree->readings == 1;
	}
	read_stat(process_tree, pid, process);
}

static void visit_all(struct process_tree *process_tree)
{
	CLEANUP(close_directory) DIR *proc = opendir("/proc");
	const struct dirent *entry;

	while (proc && (entry = readdir(proc)))
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			visit(process_tree, (int)strtol(entry->d_name, NULL, 10));
}

/* A member stays one when its parent ends. True if any joined. */
static bool adopt_newcomers(struct process_tree *process_tree)
{
	bool grew = false;

	map_for_each(entry, &process_tree->processes) {
		struct relative *process = entry->value;
		const struct relative *parent;

		if (process->is_member || process->first_seen != process_tree->readings)
			continue;
		parent = map_get(&process_tree->processes, process->parent);
		process->is_member = parent && parent->is_member;
		grew |= process->is_member;
	}
	return grew;
}

static bool forget_if_gone(void *value, void *context)
{
	struct process_tree *process_tree = context;
	struct relative *process = value;

	if (process->last_seen == process_tree->readings)
		return false;
	process_tree->shrank |= process->is_member && !process->has_ended;
	free(process);
	return true;
}

double process_tree_cpu_seconds(struct process_tree *process_tree)
{
	uint64_t ticks = 0;

	process_tree->readings++;
	process_tree->shrank = false;
	if (process_tree->no_children)
		visit(process_tree, process_tree->root);
	else
		visit_all(process_tree);
	while (adopt_newcomers(process_tree))
		;
	map_remove_if(&process_tree->processes, forget_if_gone, process_tree);
	map_for_each(entry, &process_tree->processes) {
		const struct relative *process = entry->value;

		ticks += process->is_member ? process->ticks : 0;
	}
	return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}

void process_tree_deinit(struct process_tree *process_tree)
{
	map_for_each(entry, &process_tree->processes)
		free(entry->value);
	map_deinit(&process_tree->processes);
}
