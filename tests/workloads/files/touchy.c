/*
 * touchy ACTION [late]: changes its own file's status, and then spins in a function that it has not
 * run before. With `late` it first spins elsewhere.
 */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"
#include "spin.h"

static FRAME void earlier(void)
{
	SPIN_MS(200);
}

static FRAME void later(void)
{
	SPIN_MS(300);
}

int main(int argc, char **argv)
{
	char other[PATH_MAX];

	CHECK(argc >= 2);
	snprintf(other, sizeof(other), "%s.other", argv[0]);
	if (argc > 2)
		earlier();
	if (strcmp(argv[1], "unlink") == 0)
		CHECK(unlink(argv[0]) == 0);
	else if (strcmp(argv[1], "link") == 0)
		CHECK(link(argv[0], other) == 0);
	else if (strcmp(argv[1], "rename") == 0)
		CHECK(rename(argv[0], other) == 0);
	else
		CHECK(chmod(argv[0], 0700) == 0);
	later();
	return 0;
}
