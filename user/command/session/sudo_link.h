/*
 * The connection between the two halves of `record --sudo`: the supervisor, which stays
 * unprivileged and is the command's parent, and the collector, which it starts through sudo. sudo
 * passes on no descriptor, so they meet at an abstract socket, and each checks who the other is.
 */
#pragma once

#include <sys/types.h>

#include "backdraft.h"

#define SUDO_LINK_NAME_MAX 16

enum {
	SUDO_FD_OUTPUT,
	SUDO_FD_ERRORS,
	SUDO_FD_CHANNEL,   /* of the launch */
	SUDO_FD_INTERRUPT, /* a pipe: the supervisor writes to it at each Ctrl-C */
	SUDO_FD_COUNT,
};

struct sudo_message {
	enum {
		SUDO_RAISE,   /* to the collector: the supervisor was sent `signal` */
		SUDO_ENDED,   /* to the collector: the command's `status` and `signal` */
		SUDO_SIGNAL,  /* to the supervisor: send `signal` to the command */
		SUDO_EXITING, /* to the supervisor: the `status` to exit with */
	} kind;
	int status, signal;
};

/* These three return a descriptor, or a negative errno. */
int sudo_link_listen(char name[SUDO_LINK_NAME_MAX]);
/* Tells the collector of the command. -EPERM if whoever connected is not root. */
int sudo_link_accept(int listener, pid_t command, const int fds[SUDO_FD_COUNT]);
/* -EPERM unless `user` listens. From now on, a message sends us SIGCHLD, and Ctrl-C SIGINT. */
int sudo_link_connect(const char *name, uid_t user, pid_t *command, int fds[SUDO_FD_COUNT]);

void sudo_link_send(int link, struct sudo_message message);
/* Never blocks: -EAGAIN if there is no message, and -EPIPE if there will be none. */
int sudo_link_receive(int link, struct sudo_message *message);
