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

static void read_stat(struct family *family, int pid, struct relative *process)
{
	int last_field = (family->no_children ? STAT_OWN_TIMES : STAT_REAPED_TIMES) + 1;
	AUTO_FREE char *text = NULL;
	char path[32], *at;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	if (read_file_at(AT_FDCWD, path, 4 * KIB, &text, NULL))
		return;
	at = strrchr(text, ')');
	if (!at || strlen(at) < sizeof(") S "))
		return;
	at += strlen(") S");
	process->last_seen = family->readings;
	process->ticks = 0;
	for (int field = STAT_PARENT; field <= last_field; field++) {
		long long value = strtoll(at, &at, 10);

		if (field == STAT_PARENT)
			process->parent = (int)value;
		else if (field >= STAT_OWN_TIMES)
			process->ticks += value;
		if (field == STAT_FLAGS && (value & PF_EXITING) && !process->has_ended) {
			process->has_ended = true;
			family->shrank |= process->is_member;
		}
	}
}

static void visit(struct family *family, int pid)
{
	struct relative *process = map_get(&family->processes, pid);

	if (process && !process->is_member) {
		process->last_seen = family->readings;
		return;
	}
	if (!process) {
		process = calloc(1, sizeof(*process));
		if (!process || map_put(&family->processes, pid, process)) {
			free(process);
			return;
		}
		process->first_seen = family->readings;
		process->is_member = pid == family->root && family->readings == 1;
	}
	read_stat(family, pid, process);
}

static void visit_all(struct family *family)
{
	CLEANUP(close_directory) DIR *proc = opendir("/proc");
	const struct dirent *entry;

	while (proc && (entry = readdir(proc)))
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			visit(family, (int)strtol(entry->d_name, NULL, 10));
}

/* A member stays one when its parent ends. True if any joined. */
static bool adopt_newcomers(struct family *family)
{
	bool grew = false;

	map_for_each(entry, &family->processes) {
		struct relative *process = entry->value;
		const struct relative *parent;

		if (process->is_member || process->first_seen != family->readings)
			continue;
		parent = map_get(&family->processes, process->parent);
		process->is_member = parent && parent->is_member;
		grew |= process->is_member;
	}
	return grew;
}

static bool forget_if_gone(void *value, void *context)
{
	struct family *family = context;
	struct relative *process = value;

	if (process->last_seen == family->readings)
		return false;
	family->shrank |= process->is_member && !process->has_ended;
	free(process);
	return true;
}

double family_cpu_seconds(struct family *family)
{
	uint64_t ticks = 0;

	family->readings++;
	family->shrank = false;
	if (family->no_children)
		visit(family, family->root);
	else
		visit_all(family);
	while (adopt_newcomers(family))
		;
	map_remove_if(&family->processes, forget_if_gone, family);
	map_for_each(entry, &family->processes) {
		const struct relative *process = entry->value;

		ticks += process->is_member ? process->ticks : 0;
	}
	return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}

void family_deinit(struct family *family)
{
	map_for_each(entry, &family->processes)
		free(entry->value);
	map_deinit(&family->processes);
}
