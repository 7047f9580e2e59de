#include "binary/mounts.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define MOUNTINFO_BYTES_MAX (64 * MIB)

/* The mount shows the file system from `root` down. */
static int resolve_under(const char *mount_point, const char *root, const char *fs_path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV,
	};
	size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);

	if (!text_starts_with(fs_path, root) || fs_path[length] != '/')
		return -ENOENT;

	AUTO_CLOSE int top = open(mount_point, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (top < 0)
		return -ENOENT;

	long fd = syscall(SYS_openat2, top, fs_path + length + 1, &how, sizeof(how));

	return fd < 0 ? -ENOENT : (int)fd;
}

static int resolve(uint64_t device, const char *path, bool from_our_root)
{
	AUTO_FREE char *text = NULL;
	int status =
		read_file_at(AT_FDCWD, "/proc/self/mountinfo", MOUNTINFO_BYTES_MAX, &text, NULL);
	char wanted[32];

	if (status)
		return status;
	snprintf(wanted, sizeof(wanted), "%u:%u", major(device), minor(device));
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		/* The mount's id, its parent's, the device, the root and the mount point. */
		char *fields[5];

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&line, " ");
		if (!fields[4] || strcmp(fields[2], wanted) != 0)
			continue;

		const char *mount_point = text_unescape_octal(fields[4]);
		int fd = resolve_under(mount_point,
				       from_our_root ? mount_point : text_unescape_octal(fields[3]),
				       path);

		if (fd >= 0)
			return fd;
	}
	return -ENOENT;
}

int mounts_resolve(uint64_t device, const char *fs_path)
{
	return resolve(device, fs_path, false);
}

int mounts_resolve_ours(uint64_t device, const char *path)
{
	return resolve(device, path, true);
}

/* 0 if it is not known. */
static uint64_t mount_id(int directory, const char *path)
{
	struct statx status;

	return statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status)
		       ? 0
		       : status.stx_mnt_id;
}

bool mounts_pinned_by(int fd, int root)
{
	static const char *const lasting[] = {"/", "/usr", "/proc/self/exe"};
	uint64_t id = mount_id(fd, "");

	for (size_t i = 0; id && i < ARRAY_SIZE(lasting); i++) {
		if (mount_id(AT_FDCWD, lasting[i]) == id)
			return false;
	}
	return !id || root < 0 || mount_id(root, "") != id;
}
