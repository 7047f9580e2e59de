/* Finds the user who owns the other end of a local TCP connection, through sock_diag. */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "base/error.h"
#include "command/agent/access.h"

/* In every network namespace. A look-up with it also finds sockets that are bound to no device. */
#define LOOPBACK_INDEX 1

union end {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static void describe_end(const union end *end, __be16 *port, __be32 address[4])
{
	if (end->any.sa_family == AF_INET6) {
		*port = end->v6.sin6_port;
		memcpy(address, &end->v6.sin6_addr, sizeof(end->v6.sin6_addr));
	} else {
		*port = end->v4.sin_port;
		address[0] = end->v4.sin_addr.s_addr;
	}
}

/* Of the socket that is bound to `near` and connected to `far`. */
static int find_owner(int diag, const union end *near, const union end *far, uid_t *owner)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
		{.sdiag_family = near->any.sa_family,
		 .sdiag_protocol = IPPROTO_TCP,
		 .idiag_states = UINT32_MAX,
		 .id = {.idiag_if = LOOPBACK_INDEX,
			.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
	};
	struct inet_diag_sockid *id = &request.body.id;
	struct {
		struct nlmsghdr header;
		struct inet_diag_msg socket;
	} reply = {0};

	describe_end(near, &id->idiag_sport, id->idiag_src);
	describe_end(far, &id->idiag_dport, id->idiag_dst);
	/* The kernel replies within the call that sends. What follows the fixed part is cut off. */
	if (send(diag, &request, sizeof(request), 0) < 0 ||
	    recv(diag, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
		return last_errno();
	/*
	 * A socket that has been closed lingers without an inode, and shows the user id 0. Where
	 * there is none at all, the kernel offers whichever listens on that port.
	 */
	if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || !reply.socket.idiag_inode ||
	    reply.socket.id.idiag_dport != id->idiag_dport)
		return -ENOENT;
	*owner = reply.socket.idiag_uid;
	return 0;
}

int peer_owner(int connection, uid_t *owner)
{
	union end ours = {0}, theirs = {0};
	socklen_t our_size = sizeof(ours), their_size = sizeof(theirs);
	uid_t us;

	if (getsockname(connection, &ours.any, &our_size) ||
	    getpeername(connection, &theirs.any, &their_size))
		return -ENOENT;

	AUTO_CLOSE int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	int err = diag < 0 ? last_errno() : find_owner(diag, &theirs, &ours, owner);

	/* A kernel without tcp_diag finds no socket, not even ours. */
	return err == -ENOENT && find_owner(diag, &ours, &theirs, &us) ? -ENOTSUP : err;
}
