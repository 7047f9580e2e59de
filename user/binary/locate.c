#include "binary/locate.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/file.h"
#include "binary/mounts.h"

struct file_identity file_identity_of(const struct statx *status)
{
	return (struct file_identity){
		.device = makedev(status->stx_dev_major, status->stx_dev_minor),
		.inode = status->stx_ino,
		.size = status->stx_size,
		.modified_ns = status->stx_mtime.tv_sec * NS_PER_S + status->stx_mtime.tv_nsec,
	};
}

bool file_status(int fd, struct statx *status)
{
	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		      STATX_INO | STATX_SIZE | STATX_MTIME | STATX_CTIME | STATX_NLINK, status);
}

bool file_changed_since(const struct statx *status, uint64_t wall_time)
{
	/* `cp -p` sets the time of modification back, but unlinking moves the time of change on. */
	struct statx_timestamp stamp = status->stx_nlink ? status->stx_ctime : status->stx_mtime;
	uint64_t changed = stamp.tv_sec * NS_PER_S + stamp.tv_nsec;

	/* A time in the future is from a file server's clock, and proves nothing. */
	return changed > wall_time && changed <= clock_ns(CLOCK_REALTIME);
}

static bool same_contents(const struct statx *status, const struct file_identity *wanted)
{
	struct file_identity found = file_identity_of(status);

	if (!wanted->size)
		return !wanted->modified_ns || !file_changed_since(status, wanted->modified_ns);
	return found.size == wanted->size && found.modified_ns == wanted->modified_ns;
}

bool file_is_unchanged(int fd, const struct file_identity *identity)
{
	struct statx found;

	return file_status(fd, &found) && same_contents(&found, identity);
}

static bool is_on_overlay(int fd)
{
	struct statfs status;

	return !fstatfs(fd, &status) && status.f_type == OVERLAYFS_SUPER_MAGIC;
}

/*
 * Takes an O_PATH descriptor over, or passes an error on. Devices are not compared, since
 * overlayfs and btrfs report their own. Overlayfs may also put a layer's number in the high bits
 * of an inode's, and keeps the lower layer's for a file that it has copied up.
 */
static int open_if_same(int path_fd, const struct file_identity *wanted)
{
	AUTO_CLOSE int path = path_fd;
	struct statx found;

	if (path < 0)
		return path;
	if (!file_status(path, &found))
		return last_errno();
	if (!same_contents(&found, wanted) || ((uint32_t)found.stx_ino != (uint32_t)wanted->inode &&
					       !(wanted->size && is_on_overlay(path))))
		return -ESTALE;
	return reopen_regular(path);
}

static int open_path(int directory, const char *path, int flags)
{
	int fd = openat(directory, path, flags | O_CLOEXEC);

	return fd < 0 ? last_errno() : fd;
}

/* A thread has a directory of its own, which still works when its leader has exited. */
static int open_in_proc(const struct file_clues *clues, const char *name, int flags)
{
	const uint32_t ids[] = {clues->tid, clues->pid};
	int fd = -ESRCH;

	for (size_t i = 0; i < ARRAY_SIZE(ids) && fd < 0; i++) {
		char path[48];

		snprintf(path, sizeof(path), "/proc/%u/%s", ids[i], name);
		fd = open_path(AT_FDCWD, path, flags);
	}
	return fd;
}

int locate_root(const struct file_clues *clues)
{
	return open_in_proc(clues, "root", O_PATH | O_DIRECTORY);
}

static int by_own_path(const struct file_clues *clues)
{
	return clues->own_root ? open_if_same(resolve_in_root(-1, clues->path), &clues->identity)
			       : -ENOENT;
}

static int by_file_system(const struct file_clues *clues)
{
	uint64_t device = clues->identity.device;

	/* /proc gives no path within the file system, but a mount namespace may be much like ours.
	 */
	return open_if_same(*clues->fs_path ? mounts_resolve(device, clues->fs_path)
					    : mounts_resolve_ours(device, clues->path),
			    &clues->identity);
}

/* Its entries are named by range, and the mapping may have been split or merged since. */
static int by_map_files(const struct file_clues *clues)
{
	AUTO_CLOSE int directory = open_in_proc(clues, "map_files", O_RDONLY | O_DIRECTORY);
	char name[40];

	if (directory < 0)
		return directory;
	snprintf(name, sizeof(name), "%" PRIx64 "-%" PRIx64, clues->start, clues->end);

	int fd = open_if_same(open_path(directory, name, O_PATH), &clues->identity);
	DIR *entries = fd == -ENOENT ? fdopendir(directory) : NULL;

	if (!entries)
		return fd;
	take_fd(&directory);
	for (const struct dirent *entry; fd < 0 && (entry = readdir(entries));) {
		char *rest;
		uint64_t start = strtoull(entry->d_name, &rest, 16);

		if (*rest == '-' && start < clues->end &&
		    strtoull(rest + 1, NULL, 16) > clues->start)
			fd = open_if_same(open_path(dirfd(entries), entry->d_name, O_PATH),
					  &clues->identity);
	}
	closedir(entries);
	return fd;
}

static int by_process_root(const struct file_clues *clues)
{
	AUTO_CLOSE int root = locate_root(clues);

	return root < 0 ? root : open_if_same(resolve_in_root(root, clues->path), &clues->identity);
}

int locate_file(const struct file_clues *clues)
{
	/* Those first that a container cannot redirect, since other processes share the result. */
	static int (*const routes[])(const struct file_clues *) = {by_own_path, by_file_system,
								   by_map_files, by_process_root};
	int cause = -ENOENT;

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		int fd = routes[i](clues);

		if (fd >= 0)
			return fd;
		if (cause == -ENOENT && fd != -ESRCH)
			cause = fd;
	}
	return cause;
}
