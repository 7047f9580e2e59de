#include "binary/mounts.h"

#include <fcntl.h>
#include <linux/openat2.h>

#include "base/file.h"
#include "base/mount_table.h"
#include "base/text.h"

/* The mount shows the file system from `root` down. */
static int resolve_under(const char *mount_point, const char *root, const char *fs_path)
{
	size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);

	if (!text_starts_with(fs_path, root) || fs_path[length] != '/')
		return -ENOENT;

	AUTO_CLOSE int top = open(mount_point, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return top < 0 ? -ENOENT
		       : resolve_at(top, fs_path + length + 1,
				    RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

int mounts_resolve(uint64_t device, const char *fs_path, const char *path)
{
	CLEANUP(mount_table_deinit) struct mount_table table;
	struct mount_entry mount;
	int status = mount_table_init(&table);

	while (mount_table_next(&table, &mount)) {
		if (mount.device != device)
			continue;

		int fd = *fs_path ? resolve_under(mount.point, mount.root, fs_path)
				  : resolve_under(mount.point, mount.point, path);

		if (fd >= 0)
			return fd;
	}
	return status ?: -ENOENT;
}

bool mounts_pinned_by(int fd, int root)
{
	static const char *const lasting[] = {"/", "/usr", "/proc/self/exe"};
	uint64_t id = mount_id_of(fd, "");

	for (size_t i = 0; id && i < ARRAY_SIZE(lasting); i++) {
		if (mount_id_of(AT_FDCWD, lasting[i]) == id)
			return false;
	}
	return !id || root < 0 || mount_id_of(root, "") != id;
}
