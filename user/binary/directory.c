#include "binary/directory.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/util.h"
#include "binary/locate.h"
#include "binary/mounts.h"

struct kept_directory directory_keep(int fd)
{
	AUTO_CLOSE int given = fd;
	char link[32], path[PATH_MAX] = "";
	struct statx status;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", given);
	if (given < 0 || readlink(link, path, sizeof(path) - 1) < 0 || !file_status(given, &status))
		return KEPT_DIRECTORY_NONE;
	/* The root of a mount namespace is never unmounted: it goes with the namespace. */
	if (strcmp(path, "/") == 0 || !mounts_pinned_by(given, -1))
		return (struct kept_directory){.fd = take_fd(&given)};
	return (struct kept_directory){-1, strdup(path), status.stx_mnt_id, status.stx_ino};
}

struct kept_directory directory_duplicate(const struct kept_directory *directory)
{
	struct kept_directory copy = *directory;

	copy.fd = directory->fd < 0 ? -1 : fcntl(directory->fd, F_DUPFD_CLOEXEC, 0);
	copy.path = directory->path ? strdup(directory->path) : NULL;
	return copy;
}

int directory_open(const struct kept_directory *directory)
{
	if (!directory->path)
		return directory->fd < 0 ? -1 : fcntl(directory->fd, F_DUPFD_CLOEXEC, 0);

	AUTO_CLOSE int fd = open(directory->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statx status;

	return fd >= 0 && file_status(fd, &status) && status.stx_mnt_id == directory->mount &&
			       status.stx_ino == directory->inode
		       ? take_fd(&fd)
		       : -1;
}

void directory_release(struct kept_directory *directory)
{
	close_fd(&directory->fd);
	free(directory->path);
	*directory = KEPT_DIRECTORY_NONE;
}
