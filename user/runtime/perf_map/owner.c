#include "runtime/perf_map/owner.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "base/error.h"
#include "base/file.h"
#include "runtime/perf_map/stream.h"
#include "runtime/reader.h"

/* A long list of groups makes the status large. */
#define PROC_FILE_MAX MIB

/* The number at `index` on a line of the status, or its last. */
static uint64_t status_number(const char *status, const char *key, unsigned int index, int base)
{
	const char *at = strstr(status, key);
	uint64_t value = 0;
	char *end;

	for (at = at ? at + strlen(key) : ""; *at == '\t'; at = end) {
		value = strtoull(at + 1, &end, base);
		if (!index--)
			break;
	}
	return value;
}

static bool has_been(const struct jit_owner *owner, uid_t user)
{
	for (size_t i = 0; i < owner->user_count; i++) {
		if (owner->users[i] == user)
			return true;
	}
	return false;
}

bool jit_owner_refresh(struct jit_owner *owner)
{
	AUTO_FREE char *status = NULL;

	if (read_file_at(owner->proc, "status", PROC_FILE_MAX, &status, NULL) ||
	    !strstr(status, "\nUid:\t"))
		return false;
	owner->user = status_number(status, "\nUid:", 1, 10);
	owner->group = status_number(status, "\nGid:", 1, 10);
	owner->inner_pid = status_number(status, "\nNStgid:", UINT32_MAX, 10)
				   ?: owner->inner_pid
				   ?: owner->pid;
	owner->catches_quit = status_number(status, "\nSigCgt:", 0, 16) >> (SIGQUIT - 1) & 1;
	if (!has_been(owner, owner->user) && owner->user_count < JIT_OWNER_USERS)
		owner->users[owner->user_count++] = owner->user;
	return true;
}

/* Returns whether the process is in our namespace of some kind, or -ENOENT if that is unknown. */
static int shares_namespace(int proc, const char *ours_path, const char *its_path)
{
	struct stat ours, its;

	if (stat(ours_path, &ours) || fstatat(proc, its_path, &its, 0))
		return -ENOENT;
	return ours.st_ino == its.st_ino;
}

int jit_owner_open(struct jit_owner *owner, uint32_t pid, uint32_t tid, uint64_t time)
{
	*owner = JIT_OWNER_CLOSED;
	owner->pid = pid;
	owner->proc = runtime_open_process(pid, time, &owner->born);
	owner->root = runtime_open_in_thread(owner->proc, tid, "root", O_PATH | O_DIRECTORY);
	if (owner->root < 0 || !jit_owner_refresh(owner)) {
		jit_owner_close(owner);
		return -ESRCH;
	}
	/* /tmp may be a separate mount, which the root leads to only until the container ends. */
	owner->tmp = resolve_in_root(owner->root, "/tmp");
	owner->foreign_clock = !shares_namespace(owner->proc, "/proc/self/ns/time", "ns/time");
	return 0;
}

void jit_owner_close(struct jit_owner *owner)
{
	close_fd(&owner->proc);
	close_fd(&owner->root);
	close_fd(&owner->tmp);
	directory_release(&owner->kept_root);
	directory_release(&owner->kept_tmp);
}

void jit_owner_suspend(struct jit_owner *owner)
{
	if (owner->kept_root.fd < 0 && !owner->kept_root.path) {
		bool has_our_mounts =
			shares_namespace(owner->proc, "/proc/self/ns/mnt", "ns/mnt") > 0;

		owner->kept_root = directory_keep(take_fd(&owner->root));
		/* A container's own /tmp goes with the container, and nothing else leads to it. */
		owner->kept_tmp = owner->kept_root.fd >= 0 && !has_our_mounts
					  ? (struct kept_directory){.fd = take_fd(&owner->tmp)}
					  : directory_keep(take_fd(&owner->tmp));
	}
	close_fd(&owner->root);
	close_fd(&owner->tmp);
}

void jit_owner_resume(struct jit_owner *owner)
{
	if (owner->root >= 0)
		return;
	owner->root = directory_open(&owner->kept_root);
	if (owner->root < 0)
		owner->root = openat(owner->proc, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	owner->tmp = directory_open(&owner->kept_tmp);
	if (owner->tmp < 0 && owner->root >= 0)
		owner->tmp = resolve_in_root(owner->root, "/tmp");
}

static const char *fault_of(const struct jit_owner *owner, const struct stat *status)
{
	if (S_ISLNK(status->st_mode) || (S_ISREG(status->st_mode) && status->st_nlink > 1))
		return "it is a link";
	if (!S_ISREG(status->st_mode))
		return "it is no regular file";
	if (!has_been(owner, status->st_uid))
		return "it belongs to another user";
	if (jit_file_age(status) > now_ns() - owner->born + JIT_FILE_TIME_SLACK_NS)
		return "it is older than the process";
	return NULL;
}

static int open_own(const struct jit_owner *owner, int directory, const char *name,
		    const char **refusal)
{
	AUTO_CLOSE int path_fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (path_fd < 0 || fstat(path_fd, &status))
		return last_errno();
	*refusal = fault_of(owner, &status);
	return *refusal ? -EPERM : reopen_regular(path_fd);
}

int jit_owner_open_map(const struct jit_owner *owner, const char **refusal)
{
	char name[32];

	snprintf(name, sizeof(name), "perf-%u.map", owner->inner_pid);
	return open_own(owner, owner->tmp, name, refusal);
}

int jit_owner_open_dump(const struct jit_owner *owner, const char *path, const char **refusal)
{
	const char *name = strrchr(path, '/');
	AUTO_FREE char *parent = name && owner->root >= 0 ? strndup(path, name + 1 - path) : NULL;
	AUTO_CLOSE int directory = parent ? resolve_in_root(owner->root, parent) : -ENOENT;

	return directory < 0 ? directory : open_own(owner, directory, name + 1, refusal);
}
