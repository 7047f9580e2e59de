/*
 * A JVM listens on /tmp/.java_pidN. It begins to when it gets SIGQUIT and finds /tmp/.attach_pidN;
 * otherwise that signal prints its threads.
 */
#include "runtime/hotspot/attach.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/thread.h"

#define TIMEOUT_S 4
#define RETRY_US 10000

struct attach_call {
	const struct jit_owner *jvm;
	struct bd_error error; /* its code stays 0 unless asking fails */
};

/* Only to the JVM itself: anyone may have put a socket, or a link to one, in its place. */
static int connect_to(const struct jit_owner *jvm)
{
	const struct timeval timeout = {.tv_sec = TIMEOUT_S};
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct ucred peer;
	socklen_t size = sizeof(peer);
	struct stat status;
	char name[32];

	snprintf(name, sizeof(name), ".java_pid%u", jvm->inner_pid);

	AUTO_CLOSE int place = openat(jvm->tmp, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	AUTO_CLOSE int fd = place < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || fstat(place, &status))
		return last_errno();
	if (!S_ISSOCK(status.st_mode) || status.st_uid != jvm->user || status.st_nlink != 1)
		return -EPERM;
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", place);
	if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return last_errno();
	return peer.pid == (pid_t)jvm->pid ? take_fd(&fd) : -EPERM;
}

static bool is_not_listening(int status)
{
	return status == -ENOENT || status == -ECONNREFUSED;
}

static int wake_listener(const struct jit_owner *jvm)
{
	uint64_t deadline = now_ns() + TIMEOUT_S * NS_PER_S;
	char name[32];
	int fd = -ENOENT;

	/* The signal would end a JVM that has no handler yet. */
	if (!jvm->catches_quit)
		return -EAGAIN;
	snprintf(name, sizeof(name), ".attach_pid%u", jvm->inner_pid);
	if (mknodat(jvm->tmp, name, S_IFREG | 0600, 0))
		return errno == EEXIST ? -EAGAIN : last_errno();
	for (int signal = SIGQUIT; is_not_listening(fd); signal = 0) {
		if (syscall(SYS_pidfd_send_signal, jvm->proc, signal, NULL, 0)) {
			fd = last_errno();
		} else {
			usleep(RETRY_US);
			fd = now_ns() < deadline ? connect_to(jvm) : -ETIMEDOUT;
		}
	}
	unlinkat(jvm->tmp, name, 0);
	return fd;
}

static int ask(const struct jit_owner *jvm, struct bd_error *error)
{
	/* The protocol's version, the operation, and three arguments. */
	static const char request[] = "1\0jcmd\0Compiler.perfmap\0\0";
	AUTO_CLOSE int fd = connect_to(jvm);
	char reply[256] = "";

	if (is_not_listening(fd))
		fd = wake_listener(jvm);
	if (fd < 0)
		return fail(error, fd, "it cannot be reached: %s", errno_text(fd));
	/* It answers once the map is written. */
	if (send(fd, request, sizeof(request), MSG_NOSIGNAL) < 0 ||
	    recv(fd, reply, sizeof(reply) - 1, MSG_WAITALL) < 0)
		return fail(error, errno == EAGAIN ? -ETIMEDOUT : -ESRCH, "it did not answer");
	if (!*reply)
		return fail(error, -ESRCH, "it has ended");
	if (strncmp(reply, "0\n", 2) != 0)
		return fail(error, -EOPNOTSUPP, "it refused; this takes Java 17 or later");
	return 0;
}

/*
 * The system calls change only this thread, where the C library's would change all. The real and
 * saved ids stay, so that the JVM's user gains no right to signal us.
 */
static void *ask_as_owner(void *argument)
{
	struct attach_call *call = argument;
	const struct jit_owner *jvm = call->jvm;
	bool is_us = jvm->user == geteuid() && jvm->group == getegid();

	if (!is_us &&
	    (syscall(SYS_setgroups, 0, NULL) || syscall(SYS_setresgid, -1, jvm->group, -1) ||
	     syscall(SYS_setresuid, -1, jvm->user, -1)))
		error_format(&call->error, -EPERM, "acting as user %u is not permitted", jvm->user);
	else
		ask(jvm, &call->error);
	return NULL;
}

bool jvm_ask_for_map(const struct jit_owner *jvm, const struct logger *log)
{
	struct attach_call call = {.jvm = jvm};
	pthread_t thread;
	int status = thread_start(&thread, "bd-attach", ask_as_owner, &call);

	if (status)
		error_format(&call.error, status, "%s", errno_text(status));
	else
		pthread_join(thread, NULL);
	/* -EAGAIN means that it is not ready to be asked, and -ESRCH that it has gone. */
	if (call.error.code && call.error.code != -EAGAIN && call.error.code != -ESRCH)
		log_warning(log, "cannot ask the JVM with pid %u for its names: %s", jvm->pid,
			    call.error.message);
	/* After a failure, each further try might print its threads on its output. */
	return !call.error.code || call.error.code == -EAGAIN;
}
