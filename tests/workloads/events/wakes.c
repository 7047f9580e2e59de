/*
 * wakes COUNT: a parent and each of two children wake each other COUNT times, inside waking(). The
 * child "elder" is there when the parent says "ready"; "younger" is forked after a line of input.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "spin.h"

FRAME static void waking(int peer)
{
	CHECK(write(peer, "", 1) == 1);
}

static int start_child(const char *name)
{
	int ends[2];
	char byte;

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	if (fork()) {
		close(ends[1]);
		return ends[0];
	}
	close(ends[0]);
	prctl(PR_SET_NAME, name);
	while (read(ends[1], &byte, 1) == 1) {
		usleep(1000);
		waking(ends[1]);
	}
	exit(0);
}

static void converse(int child, long count)
{
	char byte;

	while (count--) {
		usleep(1000);
		waking(child);
		CHECK(read(child, &byte, 1) == 1);
	}
	close(child);
	CHECK(wait(NULL) > 0);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);

	int elder = start_child("elder");

	puts("ready");
	fflush(stdout);
	CHECK(getchar() == '\n');
	converse(elder, strtol(argv[1], NULL, 10));
	converse(start_child("younger"), strtol(argv[1], NULL, 10));
	return 0;
}
