/*
 * Does set amounts of several kinds of work, in the order of its arguments:
 *	user MS		spins for so much CPU time
 *	kernel MS	has the kernel make random bytes for so much CPU time
 *	brief COUNT	runs so many children that spin for 1 ms each
 *	sleep MS
 *	exit STATUS
 */
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

FRAME static void in_user_space(long ms)
{
	SPIN_MS(ms);
}

FRAME static void in_the_kernel(long ms)
{
	static char bytes[1 << 18];
	int64_t until = THREAD_CPU_NS() + ms * 1000000;

	while (THREAD_CPU_NS() < until) {
		if (getrandom(bytes, sizeof(bytes), 0) < 0)
			abort();
	}
}

FRAME static void in_children(long count)
{
	for (long i = 0; i < count; i++) {
		if (fork() == 0) {
			SPIN_MS(1);
			_exit(0);
		}
		wait(NULL);
	}
}

FRAME static void asleep(long ms)
{
	usleep(ms * 1000);
}

int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2) {
		long amount = strtol(argv[i + 1], NULL, 10);

		if (strcmp(argv[i], "user") == 0)
			in_user_space(amount);
		else if (strcmp(argv[i], "kernel") == 0)
			in_the_kernel(amount);
		else if (strcmp(argv[i], "brief") == 0)
			in_children(amount);
		else if (strcmp(argv[i], "sleep") == 0)
			asleep(amount);
		else
			return (int)amount;
	}
	return 0;
}
