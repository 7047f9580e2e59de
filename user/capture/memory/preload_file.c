#include "capture/memory/preload_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/hash.h"

#define SYSTEM_CACHE "/var/cache"
#define FOLDER "backdraft"

static const unsigned char library[] = {
#include "preload.so.bytes"
};
/* The build adds a terminator. */
#define LIBRARY_SIZE (sizeof(library) - 1)

/* Whether only we and root can change what is in it. */
static bool is_private(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (!status.st_uid || status.st_uid == geteuid()) &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static int open_folder(const char *cache)
{
	AUTO_CLOSE int parent = open_at(AT_FDCWD, cache, O_PATH | O_DIRECTORY);
	struct statvfs system;

	if (parent < 0)
		return parent;
	/* The command may run as another user, whatever our umask says. */
	if (mkdirat(parent, FOLDER, 0755) == 0)
		fchmodat(parent, FOLDER, 0755, 0);

	AUTO_CLOSE int folder = open_at(parent, FOLDER, O_PATH | O_DIRECTORY | O_NOFOLLOW);

	if (folder < 0)
		return folder;
	if (!is_private(parent) || !is_private(folder) || fstatvfs(folder, &system) != 0 ||
	    (system.f_flag & ST_NOEXEC))
		return -EPERM;
	return take_fd(&folder);
}

static int open_if_same(int folder, const char *name, const unsigned char *contents)
{
	AUTO_CLOSE int fd = open_at(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;
	int status = fd < 0 ? fd : read_to_end(fd, LIBRARY_SIZE + 1, &bytes, &size);

	if (status)
		return status;
	return size == LIBRARY_SIZE && memcmp(bytes, contents, size) == 0 ? take_fd(&fd) : -ESTALE;
}

/* A sound file is never replaced, since another collector may have its probes in it. */
static int write_file(int folder, const char *name, const unsigned char *contents, bool replaces)
{
	char draft[64];

	snprintf(draft, sizeof(draft), ".%d-%" PRIx64, getpid(), now_ns());

	AUTO_CLOSE int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int status = fd < 0 ? last_errno() : write_all(fd, contents, LIBRARY_SIZE);

	if (!status &&
	    (fchmod(fd, 0644) != 0 || (replaces ? renameat(folder, draft, folder, name)
						: linkat(folder, draft, folder, name, 0))))
		status = errno == EEXIST ? 0 : last_errno();
	unlinkat(folder, draft, 0);
	return status;
}

static int install_in(const char *cache, struct preload_settings *settings)
{
	const unsigned char *marker =
		memmem(library, LIBRARY_SIZE, PRELOAD_MARKER, sizeof(PRELOAD_MARKER));
	AUTO_FREE unsigned char *contents = malloc(LIBRARY_SIZE);
	AUTO_FREE char *real = realpath(cache, NULL);
	AUTO_CLOSE int folder = real ? open_folder(real) : last_errno();
	uint64_t hash = hash_pair(hash_bytes(library, LIBRARY_SIZE),
				  hash_pair(settings->mean, settings->follows_frees));
	char name[64];

	if (folder < 0 || !contents || !marker)
		return folder < 0 ? folder : -ENOMEM;
	snprintf(name, sizeof(name), PRELOAD_NAME "%016" PRIx64 ".so", hash);
	memset(settings->path, 0, sizeof(settings->path));
	/* LD_PRELOAD has no way to quote its separators. */
	if (snprintf(settings->path, sizeof(settings->path), "%s/" FOLDER "/%s", real, name) >=
		    (int)sizeof(settings->path) ||
	    strpbrk(settings->path, " :$"))
		return -EINVAL;
	memcpy(contents, library, LIBRARY_SIZE);
	memcpy(contents + (marker - library), settings, sizeof(*settings));

	int fd = open_if_same(folder, name, contents);

	if (fd >= 0)
		return fd;
	return write_file(folder, name, contents, fd != -ENOENT)
		       ?: open_if_same(folder, name, contents);
}

int preload_file_install(uint64_t mean, bool follows_frees, char path[PRELOAD_PATH_MAX],
			 struct bd_error *error)
{
	struct preload_settings settings = {PRELOAD_MARKER, mean, follows_frees, ""};
	const char *home = secure_getenv("HOME"), *chosen = secure_getenv("XDG_CACHE_HOME");
	int fd = install_in(SYSTEM_CACHE, &settings), first = fd;
	char cache[PRELOAD_PATH_MAX];

	if (fd < 0 && (chosen || home)) {
		snprintf(cache, sizeof(cache), "%s%s", chosen ?: home, chosen ? "" : "/.cache");
		mkdir(cache, 0700);
		fd = install_in(cache, &settings);
	}
	if (fd < 0)
		return fail(error, first,
			    "cannot put the preloaded library in " SYSTEM_CACHE "/" FOLDER
			    " (%s), or in $XDG_CACHE_HOME or ~/.cache",
			    errno_text(first));
	memcpy(path, settings.path, PRELOAD_PATH_MAX);
	return fd;
}
