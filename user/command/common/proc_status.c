#include "command/common/proc_status.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/util.h"

uint64_t proc_status_number(pid_t pid, const char *field)
{
	AUTO_FREE char *status = NULL;
	char path[32], label[32];
	const char *line;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	snprintf(label, sizeof(label), "\n%s:", field);
	if (read_file_at(AT_FDCWD, path, MIB, &status, NULL))
		return 0;
	line = strstr(status, label);
	return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}
