#include "command/common/output_file.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "command/common/caller.h"
#include "command/common/trusted_path.h"
#include "command/common/units.h"

#define OLD_NAME_MAX (NAME_MAX + 16)
#define PRIVATE_MODE 0600
#define GROUP_MODE 0640

static const char *cure_for(int code)
{
	switch (code) {
	case -ENOENT:
		return "create its directory first, or choose another path";
	case -EACCES:
	case -EPERM:
	case -EROFS:
		return "choose a place that you can write to";
	case -EISDIR:
		return "name a file inside it";
	case -ENOSPC:
	case -EDQUOT:
		return "free some space, or write to another file system";
	case -EFBIG:
		return "raise the limit that `ulimit -f` shows";
	default:
		return "choose another output";
	}
}

int output_file_fail(const struct output_file *file, int code, struct bd_error *error)
{
	return fail(error, code, "cannot write %s: %s; %s",
		    strcmp(file->path, "-") == 0 ? "to standard output" : file->path,
		    errno_text(code), cure_for(code));
}

/* The descriptor of ours that `path` stands for, or -1. Reopening it would lose its position. */
static int descriptor_named(const char *path)
{
	uint64_t fd;

	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	if (strcmp(path, "/dev/stderr") == 0)
		return STDERR_FILENO;
	if ((text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/self/fd/")) &&
	    parse_number(path_base(path), 0, INT_MAX, &fd, NULL) == 0)
		return (int)fd;
	return -1;
}

static int use_descriptor(struct output_file *file, int fd)
{
	/* Whatever we inherited has survived an exec; the others are our own files. */
	if (fcntl(fd, F_GETFD) != 0 || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return -EBADF;
	file->in_place = true;
	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return file->fd < 0 ? last_errno() : 0;
}

/* As in a shell's redirection, a FIFO waits here for its reader. */
static int use_in_place(struct output_file *file, int path_fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
	file->in_place = true;
	file->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	return file->fd < 0 ? last_errno() : 0;
}

/* Decides between writing into what has the name now, and replacing it. */
static int examine_existing(struct output_file *file)
{
	const char *name = path_base(file->path);
	AUTO_CLOSE int found = openat(file->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (found < 0 || fstat(found, &status) != 0)
		return errno == ENOENT ? 0 : last_errno();
	if (S_ISREG(status.st_mode))
		return faccessat(file->directory, name, W_OK, AT_EACCESS) ? last_errno() : 0;
	if (S_ISLNK(status.st_mode)) {
		if (status.st_uid != 0 && status.st_uid != geteuid())
			return 0;
		close_fd(&found);
		found = trusted_path_open(file->directory, name);
		if (found < 0 || fstat(found, &status) != 0 || S_ISREG(status.st_mode))
			return 0;
	}
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	if (S_ISFIFO(status.st_mode) && !owner_is_trusted(status.st_uid))
		return -EUNTRUSTED;
	if (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode))
		return use_in_place(file, found);
	return -EOPNOTSUPP;
}

void output_file_discard(struct output_file *file)
{
	close_fd(&file->fd);
	if (file->temporary[0])
		unlinkat(file->directory, file->temporary, 0);
	file->temporary[0] = '\0';
}

static void choose_temporary_name(struct output_file *file)
{
	uint64_t unique;

	if (getrandom(&unique, sizeof(unique), GRND_NONBLOCK) != sizeof(unique))
		unique = now_ns();
	snprintf(file->temporary, sizeof(file->temporary), ".backdraft-%016" PRIx64, unique);
}

/* Some file systems, such as NFS, have no files without names; and it takes /proc to give one. */
static int open_temporary(struct output_file *file)
{
	if (access("/proc/self/fd", F_OK) == 0)
		file->fd = openat(file->directory, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC,
				  PRIVATE_MODE);
	if (file->fd >= 0)
		return 0;
	choose_temporary_name(file);
	file->fd = openat(file->directory, file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			  PRIVATE_MODE);
	if (file->fd >= 0)
		return 0;
	file->temporary[0] = '\0';
	return last_errno();
}

/* Where the file cannot have that group it stays private, since another group must not read it. */
static void share_with_group(const struct output_file *file)
{
	struct stat directory;

	if (fstat(file->directory, &directory) == 0 &&
	    fchown(file->fd, (uid_t)-1, directory.st_gid) == 0)
		fchmod(file->fd, GROUP_MODE);
}

static int create_temporary(struct output_file *file)
{
	struct caller caller = caller_identify();
	int err;

	output_file_discard(file);
	err = open_temporary(file);
	if (err)
		return err;
	/* Some file systems have no owners, or deny root the change. The output matters more. */
	if (caller.through_sudo && fchown(file->fd, caller.uid, caller.gid) != 0 && errno == EDQUOT)
		return -EDQUOT;
	if (file->for_group)
		share_with_group(file);
	return 0;
}

/* Checks that a rename may replace `name`. Being allowed to write to it is not enough. */
static int check_replaceable(const struct output_file *file, const char *name,
			     struct bd_error *error)
{
	int parent = (int)(path_base(file->path) - file->path);
	struct statx status;
	const char *why;
	int code;

	if (statx(file->directory, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) != 0)
		return 0;
	if (S_ISDIR(status.stx_mode)) {
		code = -EISDIR;
		why = "it is a directory; move it away";
	} else if (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) {
		code = -EBUSY;
		why = "it is a mount point; mount its directory instead";
	} else if (unlinkat(file->directory, name, AT_REMOVEDIR) != 0 && errno == EPERM) {
		/* This cannot remove a file, but the kernel checks permission before type. */
		code = -EPERM;
		why = "it is another user's in a sticky directory, or is protected; have it "
		      "removed";
	} else {
		return 0;
	}
	return fail(error, code, "cannot replace %.*s%s: %s, or choose another output", parent,
		    file->path, name, why);
}

/* None of our formats starts like an executable, so such a file was named by mistake. */
static bool holds_a_program(const struct output_file *file)
{
	AUTO_CLOSE int found =
		openat(file->directory, path_base(file->path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
	AUTO_CLOSE int fd = found < 0 ? -1 : reopen_regular(found);
	char start[SELFMAG + 1] = "";

	return fd >= 0 && read_exactly_at(fd, start, SELFMAG, 0) == 0 &&
	       (strcmp(start, ELFMAG) == 0 || text_starts_with(start, "#!"));
}

static int check_path(struct output_file *file)
{
	const char *name = path_base(file->path);
	AUTO_FREE char *parent = strndup(file->path, name - file->path);
	int err;

	if (!parent)
		return -ENOMEM;
	file->directory = trusted_path_open(AT_FDCWD, parent);
	if (file->directory < 0)
		return file->directory;
	if (!*name)
		return -EISDIR;
	err = examine_existing(file);
	if (err || file->in_place)
		return err;
	err = create_temporary(file);
	output_file_discard(file);
	return err;
}

int output_file_init(struct output_file *file, const char *path, struct bd_error *error)
{
	int err, fd = descriptor_named(path);

	*file = (struct output_file){.path = path, .fd = -1, .directory = -1};
	err = fd >= 0 ? use_descriptor(file, fd) : check_path(file);
	if (err == -EUNTRUSTED)
		return fail(error, -EPERM,
			    "will not write %s: it leads through a link or FIFO that another user "
			    "or a container made; choose another path",
			    path);
	if (err)
		return output_file_fail(file, err, error);
	if (file->in_place)
		return 0;
	if (holds_a_program(file))
		return fail(error, -EEXIST,
			    "will not replace %s, which is a program; choose another output", path);
	return check_replaceable(file, path_base(path), error);
}

int output_file_keep_old(struct output_file *file, const char *ending, struct bd_error *error)
{
	const char *name = path_base(file->path);
	char old[OLD_NAME_MAX];
	struct stat status;

	file->old_ending = ending;
	if (file->in_place || fstatat(file->directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
		return 0;
	snprintf(old, sizeof(old), "%s%s", name, ending);
	return check_replaceable(file, old, error);
}

void output_file_deinit(struct output_file *file)
{
	if (!file->path)
		return;
	output_file_discard(file);
	close_fd(&file->directory);
}

int output_file_open(struct output_file *file, struct bd_error *error)
{
	int err = file->in_place ? 0 : create_temporary(file);

	return err ? output_file_fail(file, err, error) : 0;
}

static int link_as(const struct output_file *file, int fd, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return linkat(AT_FDCWD, path, file->directory, name, AT_SYMLINK_FOLLOW) ? last_errno() : 0;
}

static int put_in_place(struct output_file *file, int fd)
{
	const char *name = path_base(file->path);
	char old[OLD_NAME_MAX];

	snprintf(old, sizeof(old), "%s%s", name, file->old_ending ?: "");
	if (file->old_ending && renameat(file->directory, name, file->directory, old) != 0 &&
	    errno != ENOENT)
		return last_errno();
	if (!file->temporary[0]) {
		int err = link_as(file, fd, name);

		/* linkat() cannot replace a file, so link under another name and rename. */
		if (err != -EEXIST)
			return err;
		choose_temporary_name(file);
		err = link_as(file, fd, file->temporary);
		if (err) {
			file->temporary[0] = '\0';
			return err;
		}
	}
	if (renameat(file->directory, file->temporary, file->directory, name) != 0)
		return last_errno();
	file->temporary[0] = '\0';
	return 0;
}

int output_file_publish(struct output_file *file, struct bd_error *error)
{
	bool is_nameless = !file->in_place && !file->temporary[0];
	AUTO_CLOSE int kept = is_nameless ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1;
	/* A network file system may report a full disk only now. */
	int err = (is_nameless && kept < 0) || close(take_fd(&file->fd)) != 0 ? last_errno() : 0;

	if (!err && !file->in_place)
		err = put_in_place(file, kept);
	return err ? output_file_fail(file, err, error) : 0;
}

int output_file_save(struct output_file *file, const void *bytes, size_t size,
		     struct bd_error *error)
{
	int err = output_file_open(file, error);

	if (err)
		return err;
	err = write_all(file->fd, bytes, size);
	return err ? output_file_fail(file, err, error) : output_file_publish(file, error);
}

uint64_t output_file_size(const struct output_file *file)
{
	struct stat status;

	if (fstatat(file->directory, path_base(file->path), &status, AT_SYMLINK_NOFOLLOW) != 0)
		return 0;
	return (uint64_t)status.st_size;
}

static bool find_regular_file(const char *path, int fd, struct stat *status)
{
	return (fd >= 0 ? fstat(fd, status) : stat(path, status)) == 0 && S_ISREG(status->st_mode);
}

/* `other_fd` stands for `other` unless it is negative. */
static bool leads_to_same_file(const char *output, const char *other, int other_fd)
{
	struct stat first, second;

	return find_regular_file(output, descriptor_named(output), &first) &&
	       find_regular_file(other, other_fd, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

bool output_path_is_input(const char *path, const char *input)
{
	return leads_to_same_file(path, input, strcmp(input, "-") == 0 ? STDIN_FILENO : -1);
}

bool output_file_collides(const struct output_file *a, const struct output_file *b)
{
	struct stat first, second;

	/* What is written in place into a file is lost when that file is replaced. */
	if (a->in_place != b->in_place)
		return leads_to_same_file(a->path, b->path, descriptor_named(b->path));
	if (a->in_place)
		return false;
	return strcmp(path_base(a->path), path_base(b->path)) == 0 &&
	       fstat(a->directory, &first) == 0 && fstat(b->directory, &second) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}
