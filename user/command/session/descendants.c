#include "command/session/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/file.h"
#include "base/util.h"
#include "base/vec.h"

struct process {
	pid_t pid, parent, group;
	pid_t foreground; /* the group that has its terminal, or -1 */
};

struct process_table {
	VEC(struct process) processes;
};

static bool read_process(int proc, const char *name, struct process *process)
{
	AUTO_FREE char *text = NULL;
	const char *after_name;
	char path[32], *end;

	snprintf(path, sizeof(path), "%s/stat", name);
	if (read_file_at(proc, path, 4096, &text, NULL))
		return false;
	after_name = strrchr(text, ')');
	if (!after_name || strlen(after_name) < sizeof(") S "))
		return false;
	process->pid = (pid_t)strtol(text, NULL, 10);
	process->parent = (pid_t)strtol(after_name + strlen(") S "), &end, 10);
	process->group = (pid_t)strtol(end, &end, 10);
	/* After the session and the terminal. */
	for (int field = 0; field < 3; field++)
		process->foreground = (pid_t)strtol(end, &end, 10);
	return true;
}

bool process_is_in_background(pid_t pid)
{
	struct process process;
	char directory[24];

	snprintf(directory, sizeof(directory), "/proc/%d", pid);
	return read_process(AT_FDCWD, directory, &process) && process.foreground > 0 &&
	       process.foreground != process.group;
}

static void read_table(struct process_table *table)
{
	DIR *proc = opendir("/proc");
	const struct dirent *entry;
	struct process process;
	/* In another namespace's /proc the same numbers mean other processes. */
	bool is_ours =
		proc && read_process(dirfd(proc), "self", &process) && process.pid == getpid();

	while (is_ours && (entry = readdir(proc))) {
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9' &&
		    read_process(dirfd(proc), entry->d_name, &process) &&
		    vec_push(&table->processes, process))
			break;
	}
	if (proc)
		closedir(proc);
}

static void deliver(pid_t pid, int number)
{
	kill(pid, number);
	kill(pid, SIGCONT);
}

/* Parents come first, so that a shell does not go on to its next line when a child dies. */
static void signal_below(struct process_table *table, pid_t parent, pid_t own_group, int number)
{
	vec_for_each(process, &table->processes) {
		if (process->parent != parent)
			continue;
		process->parent = -1;
		if (process->group == getpgrp() || process->group == own_group)
			deliver(process->pid, number);
		signal_below(table, process->pid, own_group, number);
	}
}

void signal_family(pid_t pid, int number)
{
	struct process_table table = {0};

	/* Beforehand, since the children of a process that has ended are no longer its own. */
	read_table(&table);
	deliver(pid, number);
	signal_below(&table, pid, pid, number);
	vec_free(&table.processes);
}
