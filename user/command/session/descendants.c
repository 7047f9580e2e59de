#include "command/session/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>

#include "base/file.h"
#include "base/proc.h"
#include "base/util.h"
#include "base/vec.h"

typedef VEC(struct proc_stat) process_list;

bool process_is_in_background(pid_t pid)
{
	struct proc_stat process;

	return proc_stat_of(pid, &process) && process.foreground > 0 &&
	       process.foreground != process.group;
}

static void list_processes(process_list *all)
{
	CLEANUP(close_directory) DIR *proc = opendir("/proc");
	struct proc_stat process;

	/* In another namespace's /proc the same numbers mean other processes. */
	if (!proc_stat_at(AT_FDCWD, "/proc/self/stat", &process) || process.pid != getpid())
		return;
	for (uint32_t pid; (pid = proc_next_id(proc));)
		if (proc_stat_of(pid, &process) && vec_push(all, process))
			return;
}

static void deliver(pid_t pid, int number)
{
	kill(pid, number);
	kill(pid, SIGCONT);
}

/* Parents come first, so that a shell does not go on to its next line when a child dies. */
static void signal_below(process_list *all, pid_t parent, pid_t own_group, int number)
{
	vec_for_each(process, all) {
		if (process->parent != parent)
			continue;
		process->parent = -1;
		if (process->group == getpgrp() || process->group == own_group)
			deliver(process->pid, number);
		signal_below(all, process->pid, own_group, number);
	}
}

void signal_process_tree(pid_t pid, int number)
{
	process_list all = {0};

	/* Beforehand, since the children of a process that has ended are no longer its own. */
	list_processes(&all);
	deliver(pid, number);
	signal_below(&all, pid, pid, number);
	vec_free(&all);
}
