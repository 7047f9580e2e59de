#include "base/kernel_fs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/mount_table.h"
#include "base/text.h"

/* Each comes before the one that it is mounted in. */
static const struct file_system {
	const char *usual, *type;
	long magic;
} file_systems[] = {
	{"/sys/kernel/tracing", "tracefs", TRACEFS_MAGIC},
	{"/sys/kernel/security", "securityfs", SECURITYFS_MAGIC},
	{"/sys", "sysfs", SYSFS_MAGIC},
	{"/proc", "proc", PROC_SUPER_MAGIC},
};

static int open_genuine(const struct file_system *system, const char *mount_point,
			const char *below, int flags)
{
	char path[PATH_MAX];
	struct statfs found;

	if (snprintf(path, sizeof(path), "%s%s", mount_point, below) >= (int)sizeof(path) ||
	    statfs(path, &found) != 0 || found.f_type != system->magic)
		return -1;
	return open(path, flags | O_CLOEXEC);
}

static int open_anywhere(const struct file_system *system, const char *below, int flags)
{
	int fd = open_genuine(system, system->usual, below, flags);
	CLEANUP(mount_table_deinit) struct mount_table table = {0};
	struct mount_entry mount;

	if (fd < 0)
		mount_table_init(&table);
	while (fd < 0 && mount_table_next(&table, &mount))
		if (strcmp(mount.type, system->type) == 0)
			fd = open_genuine(system, mount.point, below, flags);
	return fd;
}

int kernel_fs_open(const char *path, int flags)
{
	const struct file_system *system = file_systems, *end = system + ARRAY_SIZE(file_systems);
	int fd = -1;

	while (system < end && !text_starts_with(path, system->usual))
		system++;
	if (system < end)
		fd = open_anywhere(system, path + strlen(system->usual), flags);
	return fd < 0 ? open_at(AT_FDCWD, path, flags) : fd;
}

int kernel_fs_read(const char *path, size_t limit, char **text, size_t *size)
{
	AUTO_CLOSE int fd = kernel_fs_open(path, O_RDONLY);

	return fd < 0 ? fd : read_to_end(fd, limit, text, size);
}
