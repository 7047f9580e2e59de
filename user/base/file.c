#include "base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/vec.h"

int write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);

		if (written < 0 && errno != EINTR)
			return last_errno();
		done += MAX(written, 0);
	}
	return 0;
}

int read_exactly_at(int fd, void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));

		if (got == 0)
			return -ENODATA;
		if (got < 0 && errno != EINTR)
			return last_errno();
		done += MAX(got, 0);
	}
	return 0;
}

int read_to_end(int fd, size_t limit, char **text, size_t *size)
{
	VEC(char) all = {0};
	int err;

	while (!(err = vec_reserve(&all, 8 * KIB))) {
		ssize_t got = read(fd, all.items + all.count, all.capacity - all.count - 1);

		if (got == 0) {
			all.items[all.count] = '\0';
			*text = all.items;
			if (size)
				*size = all.count;
			return 0;
		}
		all.count += MAX(got, 0);
		if ((got < 0 && errno != EINTR) || all.count > limit) {
			err = got < 0 ? last_errno() : -EFBIG;
			break;
		}
	}
	vec_free(&all);
	return err;
}

int read_file_at(int directory, const char *path, size_t limit, char **text, size_t *size)
{
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? last_errno() : read_to_end(fd, limit, text, size);
}

int read_file_start(int directory, const char *path, char *text, size_t capacity)
{
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, text, capacity - 1);

	text[MAX(got, 0)] = '\0';
	return got < 0 ? last_errno() : 0;
}

int64_t read_number_at(int directory, const char *path, int64_t otherwise)
{
	char text[32], *end;

	read_file_start(directory, path, text, sizeof(text));

	int64_t number = strtoll(text, &end, 0);

	return end == text ? otherwise : number;
}

int resolve_in_root(int root, const char *path)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC,
			       .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
	int fd, tries = 0;

	/* A rename or a mount anywhere on the machine makes a confined ".." ask for a retry. */
	do {
		fd = root < 0 ? open(path, O_PATH | O_CLOEXEC)
			      : (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	} while (fd < 0 && errno == EAGAIN && ++tries < 16);
	return fd < 0 ? last_errno() : fd;
}

/* Their files look regular, but reading one can block or consume something, as /proc/kmsg does. */
static bool is_kernel_filesystem(int fd)
{
	struct statfs filesystem;

	if (fstatfs(fd, &filesystem))
		return false;
	return filesystem.f_type == PROC_SUPER_MAGIC || filesystem.f_type == SYSFS_MAGIC ||
	       filesystem.f_type == DEBUGFS_MAGIC || filesystem.f_type == TRACEFS_MAGIC;
}

int reopen_regular(int path_fd)
{
	struct stat status;
	char link[48];
	int fd;

	if (fstat(path_fd, &status))
		return last_errno();
	if (!S_ISREG(status.st_mode) || is_kernel_filesystem(path_fd))
		return -EINVAL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	/* O_NONBLOCK: do not wait for the owner of a lease. */
	fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? last_errno() : fd;
}

int open_regular_in_root(int root, const char *path)
{
	AUTO_CLOSE int path_fd = resolve_in_root(root, path);

	return path_fd < 0 ? path_fd : reopen_regular(path_fd);
}

bool has_spare_descriptors(size_t wanted)
{
	int taken[128];
	size_t count = 0;

	wanted = MIN(wanted, ARRAY_SIZE(taken));
	while (count < wanted && (taken[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
		count++;

	bool enough = count == wanted || errno != EMFILE;

	while (count)
		close(taken[--count]);
	return enough;
}
