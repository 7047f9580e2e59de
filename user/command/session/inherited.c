#include "command/session/inherited.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>

#include "base/file.h"
#include "base/proc.h"
#include "base/util.h"

void inherited_release(const int streams[3])
{
	CLEANUP(close_directory) DIR *listing = opendir("/proc/self/fd");
	AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDOUT_FILENO; fd++)
		if (!streams[fd] || !isatty(fd))
			dup3(nothing, fd, O_CLOEXEC);
	/* Whatever we inherited has survived an exec; the others are our own files. */
	for (int fd; (fd = (int)proc_next_id(listing));)
		if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
			close(fd);
}
