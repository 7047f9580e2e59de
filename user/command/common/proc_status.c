#include "command/common/proc_status.h"

#include <stdio.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "base/util.h"

uint64_t proc_status_number(pid_t pid, const char *field)
{
	AUTO_FREE char *status = NULL;
	char key[32];
	const char *line;

	snprintf(key, sizeof(key), "\n%s:", field);
	if (proc_read(pid, "status", MIB, &status))
		return 0;
	line = strstr(status, key);
	return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

pid_t process_of_thread(pid_t id)
{
	return (pid_t)proc_status_number(id, "Tgid") ?: id;
}

int process_open_pidfd(pid_t id)
{
	return (int)syscall(SYS_pidfd_open, process_of_thread(id), 0);
}
