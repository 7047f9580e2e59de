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
#include "binary/process_memory.h"

#define TICK_MAX_NS (10 * NS_PER_MS)

struct file_locator file_locator_of(const struct record *record)
{
	const struct mapping_record *mapping = &record->mapping;

	return (struct file_locator){
		.identity = mapping->file,
		.path = mapping->path,
		.fs_path = mapping->fs_path,
		.own_root = record->own_root,
		.pid = record->pid,
		.tid = record->tid,
		.start = mapping->start,
		.end = mapping->end,
		.offset = mapping->offset,
		.mapped_at = record->time,
	};
}

bool file_locator_copy(struct file_locator *copy, struct file_locator locator)
{
	*copy = locator;
	copy->path = strdup(locator.path);
	copy->fs_path = strdup(locator.fs_path ?: "");
	return copy->path && copy->fs_path;
}

void file_locator_release(struct file_locator *copy)
{
	free((char *)copy->path);
	free((char *)copy->fs_path);
}

static uint64_t nanoseconds(struct statx_timestamp stamp)
{
	return stamp.tv_sec * NS_PER_S + stamp.tv_nsec;
}

struct file_identity file_identity_of(const struct statx *status)
{
	return (struct file_identity){
		.device = makedev(status->stx_dev_major, status->stx_dev_minor),
		.inode = status->stx_ino,
		.size = status->stx_size,
		.modified_ns = nanoseconds(status->stx_mtime),
		.changed_ns = nanoseconds(status->stx_ctime),
	};
}

bool file_status(int fd, struct statx *status)
{
	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		      STATX_INO | STATX_SIZE | STATX_MTIME | STATX_CTIME | STATX_NLINK |
			      STATX_MNT_ID,
		      status);
}

static bool is_since(struct statx_timestamp stamp, uint64_t wall_time)
{
	/* A time in the future is from a file server's clock, and proves nothing. */
	return nanoseconds(stamp) > wall_time && nanoseconds(stamp) <= clock_ns(CLOCK_REALTIME);
}

bool file_changed_since(const struct statx *status, uint64_t wall_time)
{
	return is_since(status->stx_ctime, wall_time);
}

static bool looks_unwritten(const struct statx *status, const struct file_identity *wanted)
{
	if (!wanted->size)
		return !wanted->modified_ns || !is_since(status->stx_mtime, wanted->modified_ns);
	return status->stx_size == wanted->size &&
	       nanoseconds(status->stx_mtime) == wanted->modified_ns;
}

/* `cp -p` sets the time of modification back, but no one can do that to the time of change. */
bool file_is_untouched(const struct statx *status, const struct file_identity *wanted)
{
	if (!wanted->size)
		return !wanted->modified_ns || !file_changed_since(status, wanted->modified_ns);
	return nanoseconds(status->stx_ctime) == wanted->changed_ns;
}

bool file_looks_like(const struct statx *status, const struct file_identity *identity)
{
	return (uint32_t)status->stx_ino == (uint32_t)identity->inode &&
	       looks_unwritten(status, identity);
}

bool file_is_on_overlay(int fd)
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
	if (!file_looks_like(&found, wanted) &&
	    !(wanted->size && looks_unwritten(&found, wanted) && file_is_on_overlay(path)))
		return -ESTALE;
	return reopen_regular(path);
}

/* A thread has a directory of its own, which still works when its leader has exited. */
static int open_in_proc(const struct file_locator *locator, const char *name, int flags)
{
	const uint32_t ids[] = {locator->tid, locator->pid};
	int fd = -ESRCH;

	for (size_t i = 0; i < ARRAY_SIZE(ids) && fd < 0; i++) {
		char path[48];

		snprintf(path, sizeof(path), "/proc/%u/%s", ids[i], name);
		fd = open_at(AT_FDCWD, path, flags);
	}
	return fd;
}

int locate_root(const struct file_locator *locator)
{
	return open_in_proc(locator, "root", O_PATH | O_DIRECTORY);
}

int locate_memory(const struct file_locator *locator)
{
	return open_in_proc(locator, "mem", O_RDONLY);
}

static int by_own_path(const struct file_locator *locator)
{
	return locator->own_root
		       ? open_if_same(resolve_in_root(-1, locator->path), &locator->identity)
		       : -ENOENT;
}

static int by_file_system(const struct file_locator *locator)
{
	/* /proc gives no path within the file system, but its mounts may be much like ours. */
	return open_if_same(
		mounts_resolve(locator->identity.device, locator->fs_path, locator->path),
		&locator->identity);
}

/*
 * Its entries are named by range. The mapping may have been split or merged since, or the text may
 * have been moved, which leaves the file's other segments beside it.
 */
static int by_map_files(const struct file_locator *locator)
{
	AUTO_CLOSE int directory = open_in_proc(locator, "map_files", O_RDONLY | O_DIRECTORY);
	char name[40];

	if (directory < 0)
		return directory;
	snprintf(name, sizeof(name), "%" PRIx64 "-%" PRIx64, locator->start, locator->end);

	int fd = open_if_same(open_at(directory, name, O_PATH), &locator->identity);
	DIR *entries = fd == -ENOENT ? fdopendir(directory) : NULL;

	if (!entries)
		return fd;
	take_fd(&directory);
	for (const struct dirent *entry; fd < 0 && (entry = readdir(entries));) {
		char *rest;
		uint64_t start = strtoull(entry->d_name, &rest, 16);

		if (*rest == '-' && start <= locator->end + SEGMENT_GAP_MAX &&
		    strtoull(rest + 1, NULL, 16) >= locator->start)
			fd = open_if_same(open_at(dirfd(entries), entry->d_name, O_PATH),
					  &locator->identity);
	}
	closedir(entries);
	/* A neighbour that is another file says nothing about this one. */
	return fd == -ESTALE ? -ENOENT : fd;
}

static int by_process_root(const struct file_locator *locator)
{
	AUTO_CLOSE int root = locate_root(locator);

	return root < 0 ? root
			: open_if_same(resolve_in_root(root, locator->path), &locator->identity);
}

static bool is_program(const struct file_locator *locator, const struct statx *status)
{
	AUTO_CLOSE int fd = open_in_proc(locator, "exe", O_PATH);
	struct statx program;

	return fd >= 0 && file_status(fd, &program) && program.stx_ino == status->stx_ino &&
	       nanoseconds(program.stx_ctime) == nanoseconds(status->stx_ctime);
}

/*
 * For a file whose status alone has changed. It may have been renamed, linked or deleted, or it may
 * have been rewritten and dated back. The process's memory cannot tell by itself, since a library
 * that is loaded anew comes to the same address.
 */
static bool is_still_mapped(const struct file_locator *locator, int fd, const struct statx *status)
{
	uint64_t mapped_at = clock_ns(CLOCK_REALTIME) - now_ns() + locator->mapped_at;
	/* The clock that stamps files lags by up to a tick. */
	bool ran_since = locator->mapped_at && !file_changed_since(status, mapped_at - TICK_MAX_NS);

	/* Elsewhere a mapping shows what is written; under overlayfs it may show the original. */
	if (ran_since && !file_is_on_overlay(fd))
		return true;
	return (ran_since || !status->stx_nlink || is_program(locator, status)) &&
	       !process_maps_contents(locator, fd);
}

/* Takes `found` over, which may be negative, and gives it back if it has the mapped contents. */
static int verify_contents(struct file_locator *locator, int found)
{
	AUTO_CLOSE int fd = found;
	struct statx status;

	if (fd < 0)
		return fd;
	if (!file_status(fd, &status) || !looks_unwritten(&status, &locator->identity))
		return -ESTALE;
	if (!file_is_untouched(&status, &locator->identity)) {
		if (locator->fingerprint)
			return take_fd(&fd);
		if (!is_still_mapped(locator, fd, &status))
			return -ESTALE;
	}
	locator->identity.size = status.stx_size;
	locator->identity.modified_ns = nanoseconds(status.stx_mtime);
	locator->identity.changed_ns = nanoseconds(status.stx_ctime);
	return take_fd(&fd);
}

int locate_and_identify(struct file_locator *locator)
{
	/* Other processes share the result, so routes that no container can redirect come first. */
	static int (*const routes[])(const struct file_locator *) = {by_own_path, by_file_system,
								     by_map_files, by_process_root};
	AUTO_CLOSE int touched = -1;
	int cause = -ENOENT;

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		AUTO_CLOSE int fd = routes[i](locator);
		struct statx status;

		/* Under overlayfs, a later route may lead to the original of a touched copy. */
		if (fd >= 0 && file_status(fd, &status) &&
		    file_is_untouched(&status, &locator->identity))
			return verify_contents(locator, take_fd(&fd));
		if (fd >= 0 && touched < 0)
			touched = take_fd(&fd);
		else if (fd < 0 && cause == -ENOENT && fd != -ESRCH)
			cause = fd;
	}
	return verify_contents(locator, touched < 0 ? cause : take_fd(&touched));
}

int locate_file(const struct file_locator *locator)
{
	struct file_locator copy = *locator;

	return locate_and_identify(&copy);
}
