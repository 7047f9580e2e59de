#include "base/proc.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/util.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	STAT_PPID = 4,
	STAT_PGRP = 5,
	STAT_TPGID = 8,
	STAT_FLAGS = 9,
	STAT_UTIME = 14,
	STAT_STIME = 15,
	STAT_CUTIME = 16,
	STAT_CSTIME = 17,
	STAT_STARTTIME = 22,
};

bool proc_stat_at(int directory, const char *path, struct proc_stat *stat)
{
	uint64_t fields[STAT_STARTTIME + 1];
	char text[KIB];

	read_file_start(directory, path, text, sizeof(text));

	/* The name may hold anything, parentheses and spaces included. */
	char *open = strchr(text, '('), *close = strrchr(text, ')');

	if (!open || !close || close < open || strlen(close) < sizeof(") S "))
		return false;

	char *at = close + strlen(") S");

	for (int field = STAT_PPID; field <= STAT_STARTTIME; field++)
		fields[field] = strtoull(at, &at, 10);
	*stat = (struct proc_stat){
		.pid = (int)strtol(text, NULL, 10),
		.parent = (int)fields[STAT_PPID],
		.group = (int)fields[STAT_PGRP],
		.foreground = (int)fields[STAT_TPGID],
		.state = close[2],
		.flags = fields[STAT_FLAGS],
		.own_ticks = fields[STAT_UTIME] + fields[STAT_STIME],
		.reaped_ticks = fields[STAT_CUTIME] + fields[STAT_CSTIME],
		.start_ticks = fields[STAT_STARTTIME],
	};
	memcpy(stat->comm, open + 1, MIN((size_t)(close - open), sizeof(stat->comm)) - 1);
	return true;
}

bool proc_stat_of(uint32_t pid, struct proc_stat *stat)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/stat", pid);
	return proc_stat_at(AT_FDCWD, path, stat);
}

int proc_read(uint32_t pid, const char *name, size_t limit, char **text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
	return read_file_at(AT_FDCWD, path, limit, text, NULL);
}

uint32_t proc_next_id(DIR *directory)
{
	uint32_t id = 0;

	for (const struct dirent *entry; !id && directory && (entry = readdir(directory));)
		id = strtoul(entry->d_name, NULL, 10);
	return id;
}
