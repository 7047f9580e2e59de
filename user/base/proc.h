/* Reads what /proc says of a process or a thread. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Some of the fields of /proc/PID/stat; see proc(5). Times are in ticks of _SC_CLK_TCK. */
struct proc_stat {
	int pid, parent, group;
	int foreground;	       /* the process group that has its terminal, or -1 */
	char comm[16];	       /* padded with zeros */
	char state;	       /* as `ps` shows it */
	uint32_t flags;	       /* the kernel's PF_ bits */
	uint64_t own_ticks;    /* the CPU time of the process */
	uint64_t reaped_ticks; /* that of its reaped children */
	uint64_t start_ticks;  /* since boot */
};

/* Reads the stat file at `path`. Needs no memory, and leaves `stat` alone if it returns false. */
bool proc_stat_at(int directory, const char *path, struct proc_stat *stat);
/* The same for /proc/PID/stat. */
bool proc_stat_of(uint32_t pid, struct proc_stat *stat);

/* Reads /proc/PID/NAME as read_file_at() does. */
int proc_read(uint32_t pid, const char *name, size_t limit, char **text);

/* The next pid or tid in /proc or /proc/PID/task, or 0 after the last. `directory` may be NULL. */
uint32_t proc_next_id(DIR *directory);
