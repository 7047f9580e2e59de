#include "command/common/trusted_path.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/file.h"
#include "base/mount_table.h"
#include "command/common/caller.h"

#define MOST_LINKS 40 /* as in the kernel */

bool owner_is_trusted(uid_t owner)
{
	return geteuid() != 0 || owner == 0 || owner == caller_identify().uid;
}

/* Under /proc/PID/root, a link that root owns is a container's, and points elsewhere for us. */
static bool is_on_our_mounts(int fd)
{
	CLEANUP(mount_table_deinit) struct mount_table table = {0};
	uint64_t id = mount_id_of(fd, "");

	/* A chroot's list lacks the mount that holds its root. */
	if (id == mount_id_of(AT_FDCWD, "/") || mount_table_init(&table) == -ENOENT)
		return true;
	for (struct mount_entry mount; mount_table_next(&table, &mount);) {
		if (mount.id == id)
			return true;
	}
	return false;
}

/* Anyone may have made a hard link to a symbolic link that root owns. */
static bool link_is_trusted(int fd, const struct stat *status)
{
	return geteuid() != 0 ||
	       (owner_is_trusted(status->st_uid) && status->st_nlink <= 1 && is_on_our_mounts(fd));
}

static int walk(int directory, const char *path, int *links_left);

static int step(int directory, const char *name, int *links_left)
{
	AUTO_CLOSE int found = open_at(directory, name, O_PATH | O_NOFOLLOW);
	char target[PATH_MAX] = {0};
	struct statfs file_system;
	struct stat status;

	if (found < 0)
		return found;
	if (fstat(found, &status) != 0 || fstatfs(found, &file_system) != 0)
		return last_errno();
	if (!S_ISLNK(status.st_mode))
		return take_fd(&found);
	/* The kernel makes these, and /proc/PID/root does not lead where its text says. */
	if (file_system.f_type == PROC_SUPER_MAGIC)
		return open_at(directory, name, O_PATH);
	if (!link_is_trusted(found, &status))
		return -EUNTRUSTED;
	if (--*links_left < 0)
		return -ELOOP;
	if (readlinkat(found, "", target, sizeof(target) - 1) < 0)
		return last_errno();
	return walk(directory, target, links_left);
}

static int walk(int directory, const char *path, int *links_left)
{
	AUTO_FREE char *copy = strdup(path);
	char *rest = NULL;
	int at;

	if (!copy)
		return -ENOMEM;
	at = open_at(directory, *path == '/' ? "/" : ".", O_PATH);
	for (char *name = strtok_r(copy, "/", &rest); name && at >= 0;
	     name = strtok_r(NULL, "/", &rest)) {
		int next = step(at, name, links_left);

		close(at);
		at = next;
	}
	return at;
}

int trusted_path_open(int directory, const char *path)
{
	int links_left = MOST_LINKS;

	return walk(directory, path, &links_left);
}

int trusted_path_mkdir(const char *path, mode_t mode)
{
	size_t length = strlen(path);

	while (length && path[length - 1] == '/')
		length--;
	while (length && path[length - 1] != '/')
		length--;

	AUTO_FREE char *above = strndup(path, length);
	AUTO_CLOSE int parent = above ? trusted_path_open(AT_FDCWD, above) : -ENOMEM;

	if (parent < 0)
		return parent;
	return mkdirat(parent, path + length, mode) != 0 ? last_errno() : 0;
}
