#include "base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/error.h"

int open_at(int directory, const char *path, int flags)
{
	int fd = openat(directory, path, flags | O_CLOEXEC);

	return fd < 0 ? last_errno() : fd;
}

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

int copy_range(int from, uint64_t offset, uint64_t size, int to, void *buffer)
{
	int err = 0;

	for (uint64_t done = 0; !err && done < size; done += COPY_BUFFER_BYTES) {
		size_t part = MIN(size - done, COPY_BUFFER_BYTES);

		err = read_exactly_at(from, buffer, part, offset + done)
			      ?: write_all(to, buffer, part);
	}
	return err;
}

int read_to_end(int fd, size_t limit, char **text, size_t *size)
{
	AUTO_VEC VEC(char) all = {0};

	for (ssize_t got = -1; got; all.count += MAX(got, 0)) {
		if (all.count > limit)
			return -EFBIG;
		if (vec_reserve(&all, 8 * KIB))
			return -ENOMEM;
		got = read(fd, all.items + all.count, all.capacity - all.count - 1);
		if (got < 0 && errno != EINTR)
			return last_errno();
	}
	all.items[all.count] = '\0';
	*text = TAKE(all.items);
	if (size)
		*size = all.count;
	return 0;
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

long file_system_of(int fd)
{
	struct statfs system;

	return fd < 0 || fstatfs(fd, &system) ? 0 : system.f_type;
}

int resolve_at(int directory, const char *path, uint64_t resolve)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = resolve};
	int fd = (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));

	return fd < 0 ? last_errno() : fd;
}

int resolve_in_root(int root, const char *path)
{
	int fd = -EAGAIN;

	/* A rename or a mount anywhere on the machine makes a confined ".." ask for a retry. */
	for (int tries = 0; fd == -EAGAIN && tries < 16; tries++)
		fd = root < 0 ? open_at(AT_FDCWD, path, O_PATH)
			      : resolve_at(root, path, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
	return fd;
}

/* Their files look regular, but reading one can block or consume something, as /proc/kmsg does. */
static bool is_kernel_file_system(long magic)
{
	return magic == PROC_SUPER_MAGIC || magic == SYSFS_MAGIC || magic == DEBUGFS_MAGIC ||
	       magic == TRACEFS_MAGIC;
}

int reopen_regular(int path_fd)
{
	struct stat status;
	char link[48];

	if (fstat(path_fd, &status))
		return last_errno();
	if (!S_ISREG(status.st_mode) || is_kernel_file_system(file_system_of(path_fd)))
		return -EINVAL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	/* O_NONBLOCK: do not wait for the owner of a lease. */
	return open_at(AT_FDCWD, link, O_RDONLY | O_NONBLOCK);
}

int open_regular_in_root(int root, const char *path)
{
	AUTO_CLOSE int path_fd = resolve_in_root(root, path);

	return path_fd < 0 ? path_fd : reopen_regular(path_fd);
}

void fd_list_close(fd_list *fds)
{
	vec_for_each(fd, fds)
		close_fd(fd);
	vec_free(fds);
}

DIR *directory_from(int fd)
{
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (!directory)
		close_fd(&fd);
	return directory;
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
