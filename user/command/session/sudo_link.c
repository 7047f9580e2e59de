#include "command/session/sudo_link.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"

#define FDS_SIZE (SUDO_FD_COUNT * sizeof(int))
/* An abstract name follows a zero byte, and has no terminator. */
#define NAME_OFFSET (offsetof(struct sockaddr_un, sun_path) + 1)

/* The first message: the command's pid, and the descriptors. */
struct handshake {
	pid_t command;
	struct iovec content;
	struct msghdr header;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(FDS_SIZE)];
};

static void handshake_init(struct handshake *handshake)
{
	*handshake = (struct handshake){
		.content = {&handshake->command, sizeof(handshake->command)},
		.header = {.msg_iov = &handshake->content,
			   .msg_iovlen = 1,
			   .msg_control = handshake->control,
			   .msg_controllen = sizeof(handshake->control)},
	};
}

static bool peer_is(int link, uid_t user)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == user;
}

int sudo_link_listen(char name[SUDO_LINK_NAME_MAX])
{
	AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	socklen_t size = sizeof(address);

	/* Given no name, the kernel chooses a free one. */
	if (listener < 0 || bind(listener, (void *)&address, sizeof(address.sun_family)) ||
	    listen(listener, SOMAXCONN) || getsockname(listener, (void *)&address, &size))
		return last_errno();
	snprintf(name, SUDO_LINK_NAME_MAX, "%.*s", (int)(size - NAME_OFFSET), address.sun_path + 1);
	return take_fd(&listener);
}

int sudo_link_accept(int listener, pid_t command, const int fds[SUDO_FD_COUNT])
{
	AUTO_CLOSE int link = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	struct handshake handshake;
	struct cmsghdr *rights = (void *)handshake.control;

	if (link < 0)
		return last_errno();
	if (!peer_is(link, 0))
		return -EPERM;
	handshake_init(&handshake);
	handshake.command = command;
	*rights = (struct cmsghdr){
		.cmsg_len = CMSG_LEN(FDS_SIZE), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
	memcpy(CMSG_DATA(rights), fds, FDS_SIZE);
	return sendmsg(link, &handshake.header, MSG_NOSIGNAL) < 0 ? last_errno() : take_fd(&link);
}

/* This is how the supervisor, which may not signal root, wakes the collector. */
static int signal_on_input(int fd, int number)
{
	return fcntl(fd, F_SETSIG, number) || fcntl(fd, F_SETOWN, getpid()) ||
	       fcntl(fd, F_SETFL, O_ASYNC);
}

int sudo_link_connect(const char *name, uid_t user, pid_t *command, int fds[SUDO_FD_COUNT])
{
	AUTO_CLOSE int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	size_t length = strnlen(name, SUDO_LINK_NAME_MAX);
	struct handshake handshake;
	const struct cmsghdr *rights = (void *)handshake.control;

	memcpy(address.sun_path + 1, name, length);
	if (link < 0 || connect(link, (void *)&address, NAME_OFFSET + length))
		return last_errno();
	if (!peer_is(link, user))
		return -EPERM;
	handshake_init(&handshake);
	if (TEMP_FAILURE_RETRY(recvmsg(link, &handshake.header, MSG_CMSG_CLOEXEC)) < 0)
		return last_errno();
	if (handshake.command <= 0 || rights->cmsg_type != SCM_RIGHTS ||
	    rights->cmsg_len != CMSG_LEN(FDS_SIZE))
		return -EPROTO;
	*command = handshake.command;
	memcpy(fds, CMSG_DATA(rights), FDS_SIZE);
	if (signal_on_input(link, SIGCHLD) || signal_on_input(fds[SUDO_FD_INTERRUPT], SIGINT))
		return last_errno();
	return take_fd(&link);
}

void sudo_link_send(int link, struct sudo_message message)
{
	send(link, &message, sizeof(message), MSG_NOSIGNAL | MSG_DONTWAIT);
}

int sudo_link_receive(int link, struct sudo_message *message)
{
	ssize_t size = recv(link, message, sizeof(*message), MSG_DONTWAIT);

	/* The other end left something unread. What it sent before comes after this error. */
	if (size < 0 && errno == ECONNRESET)
		size = recv(link, message, sizeof(*message), MSG_DONTWAIT);
	if (size < 0 && errno == EAGAIN)
		return -EAGAIN;
	return size == sizeof(*message) ? 0 : -EPIPE;
}
