/*
 * Reads a mapped file that its user may read and root may not, as on a user's own FUSE mount. A
 * child process takes the user's ids and copies the file.
 */
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/file.h"
#include "binary/locate.h"

#define TIMEOUT_S 60

struct copy_request {
	const struct file_locator *locator;
	int root, copy;
	uid_t user;
	gid_t group;
	size_t room;
	uint8_t *chunk;
};

/* The user can stop the child, and no other signal ends a process that is stopped. */
static int set_deadline(void)
{
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
	const struct itimerspec deadline = {.it_value.tv_sec = TIMEOUT_S};
	int timer;

	return syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) ||
			       syscall(SYS_timer_settime, timer, 0, &deadline, NULL)
		       ? -EACCES
		       : 0;
}

/*
 * The child is a copy of a process with threads, so it makes only system calls. libc's wrappers
 * for changing ids would wait for those threads.
 */
static int become_owner(const struct copy_request *request)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
	unsigned int low = MIN(request->root, request->copy),
		     high = MAX(request->root, request->copy);

	/* A range that is empty is refused, which does no harm. */
	if (low)
		syscall(SYS_close_range, 0, low - 1, 0);
	syscall(SYS_close_range, low + 1, high - 1, 0);
	syscall(SYS_close_range, high + 1, ~0U, 0);
	/* Its memory holds other processes' stacks, so the user must never be able to trace it. */
	if (syscall(SYS_setgroups, 0, NULL) ||
	    syscall(SYS_setresgid, request->group, request->group, request->group) ||
	    prctl(PR_SET_KEEPCAPS, 1) ||
	    syscall(SYS_setresuid, request->user, request->user, request->user) ||
	    prctl(PR_SET_DUMPABLE, 0) || syscall(SYS_capset, &header, none))
		return -EACCES;
	return 0;
}

static int copy_file(const struct copy_request *request)
{
	const struct file_identity *wanted = &request->locator->identity;
	AUTO_CLOSE int path = resolve_in_root(request->root, request->locator->path);
	struct statx before, after;

	if (path < 0)
		return path;
	if (!file_status(path, &before))
		return -EACCES;

	const struct file_identity found = file_identity_of(&before);

	/* Other processes share the result, so it must be the very file that they map. */
	if (found.device != wanted->device || !file_looks_like(&before, wanted) ||
	    !file_is_untouched(&before, wanted))
		return -ESTALE;
	if (found.size > request->room)
		return -EFBIG;

	AUTO_CLOSE int fd = reopen_regular(path);
	int err = fd < 0 ? fd : copy_range(fd, 0, found.size, request->copy, request->chunk);

	return err ?: file_status(fd, &after) && file_is_untouched(&after, &found) ? 0 : -ESTALE;
}

static int run_child(const struct copy_request *request)
{
	/* With no signal for its end, the child stays hidden from an embedder's wait(). */
	long child = syscall(SYS_clone, 0, 0, 0, 0, 0);
	int status;

	if (child < 0)
		return last_errno();
	if (!child)
		syscall(SYS_exit_group, -(set_deadline() ?: become_owner(request) ?: copy_file(request)));
	while (waitpid((pid_t)child, &status, __WCLONE) < 0) {
		if (errno != EINTR)
			return last_errno();
	}
	return WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
}

int copy_as_owner(const struct file_locator *locator, size_t room)
{
	struct stat process;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u", locator->pid);
	if (stat(path, &process) || process.st_uid == geteuid())
		return -EACCES;

	AUTO_CLOSE int root = locate_root(locator);
	AUTO_CLOSE int copy = memfd_create("backdraft-copy", MFD_CLOEXEC);
	AUTO_FREE uint8_t *chunk = malloc(COPY_BUFFER_BYTES);

	if (root < 0 || copy < 0 || !chunk)
		return -EACCES;

	int err = run_child(&(struct copy_request){locator, root, copy, process.st_uid,
						   process.st_gid, room, chunk});

	return err ?: take_fd(&copy);
}
