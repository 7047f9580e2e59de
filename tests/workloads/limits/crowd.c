/*
 * crowd COUNT: parks so many children, and then forks one more. That one spins in crowded() while
 * they are there, and in alone() once they have gone: 2.5 s later, if $CROWD_AWAITS is set.
 * crowd COUNT chain: each is the child of the one before, and the last waits for a line and spins.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "spin.h"

FRAME static void crowded(void)
{
	SPIN_MS(200);
}

FRAME static void alone(void)
{
	SPIN_MS(200);
}

/* Samples of a process that is not tracked start a process scan, which comes within 2 s. */
FRAME static void awaiting_a_census(void)
{
	for (int i = 0; i < 25; i++) {
		SPIN_MS(4);
		usleep(100000);
	}
}

static pid_t fork_child(void)
{
	pid_t child = fork();

	CHECK(child >= 0 && (child || !prctl(PR_SET_PDEATHSIG, SIGKILL)));
	return child;
}

static int make_chain(long count)
{
	for (long i = 0; i < count; i++) {
		if (fork_child())
			return wait(NULL) < 0;
	}
	prctl(PR_SET_NAME, "late");
	puts("ready");
	fflush(stdout);
	getchar();
	alone();
	return 0;
}

static void be_late(int crowd)
{
	prctl(PR_SET_NAME, "late");
	crowded();
	close(crowd);
	if (getenv("CROWD_AWAITS"))
		awaiting_a_census();
	prctl(PR_SET_NAME, "later");
	alone();
	_exit(0);
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	int ends[2];
	char byte;

	if (argc > 2)
		return make_chain(count);
	CHECK(!pipe(ends));
	for (long i = 0; i < count; i++) {
		if (!fork_child())
			_exit(close(ends[1]) || read(ends[0], &byte, 1));
	}
	if (!fork_child())
		be_late(ends[1]);
	close(ends[1]);
	while (wait(NULL) > 0)
		continue;
	return 0;
}
