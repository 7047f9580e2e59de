#include "command/session/inherited.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>

#include "base/util.h"

/* Whatever we inherited has survived an exec; the others are our own files. */
static bool is_inherited(int fd)
{
	return fcntl(fd, F_GETFD) == 0;
}

static void close_beyond_standard_error(void)
{
	DIR *listing = opendir("/proc/self/fd");
	const struct dirent *entry;

	if (!listing)
		return;
	while ((entry = readdir(listing))) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && is_inherited(fd))
			close(fd);
	}
	closedir(listing);
}

void inherited_release(const int streams[3])
{
	AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDOUT_FILENO; fd++)
		if (!streams[fd] || !isatty(fd))
			dup3(nothing, fd, O_CLOEXEC);
	close_beyond_standard_error();
}
